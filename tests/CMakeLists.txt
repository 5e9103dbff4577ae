foreach(directory unit sim fuzz alloc model docs)
    redlock_add_directory(${directory})
endforeach()
