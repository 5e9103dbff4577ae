local try, ARGV = redis.pcall, ARGV
local state_key = ARGV[1]

-- Lua's own conversion keeps only 14 digits.
local function digits(number)
    return string.format('%.0f', number)
end

local function microseconds(time)
    return time[1] * 1000000 + time[2]
end
