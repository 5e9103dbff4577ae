foreach(directory support library cli demo campaign bench)
    redlock_add_directory(${directory})
endforeach()
