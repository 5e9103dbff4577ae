foreach(directory unit fuzz sim model)
    redlock_add_directory(${directory})
endforeach()
