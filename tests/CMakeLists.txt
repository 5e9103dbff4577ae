foreach(directory unit sim fuzz alloc model)
    redlock_add_directory(${directory})
endforeach()
