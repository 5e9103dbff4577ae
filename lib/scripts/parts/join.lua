-- Writes a waiter's entry, in the form that queue.lua describes, and says whether it is new.
local function join_queue(key, ticket, lease_ms, now_ms, queues_end_ms)
    local call, queue, end_ms = redis.call, key .. ':__redlock:queue', now_ms + lease_ms
    if queues_end_ms < end_ms then
        call('HSET', ARGV[1], 'queues', string.format('%.0f', end_ms + 1000))
    end
    local added = call('ZADD', queue, '0', ticket, string.format('%.0f', end_ms), '~' .. ticket)
    if call('PTTL', queue) < lease_ms + 0 then
        call('PEXPIRE', queue, lease_ms)
    end
    return added > 0
end
