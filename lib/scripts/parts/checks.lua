-- Ends the script before it does anything, if the guard record in stored[1] is not the client's
-- ARGV[2], or if the node's time is past ARGV[3]. The reply is 'changed', or the time negated.
if stored[1] ~= ARGV[2] then
    return 'changed'
end
local time = call('TIME')
local now_us = time[1] * 1000000 + time[2]
if now_us > ARGV[3] + 0 then
    return -now_us
end
