foreach(directory support library cli demo campaign bench examples)
    redlock_add_directory(${directory})
endforeach()
