local try, ARGV = redis.pcall, ARGV
local state_key = ARGV[1]
