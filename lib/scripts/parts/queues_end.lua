-- Until the time in stored[3], some name may have a queue. Where none has, no lock needs to look
-- for its own.
local queues_end_ms = stored[3] and stored[3] + 0 or 0
local any_queue = queues_end_ms * 1000 > now_us
if not any_queue and queues_end_ms > 0 then
    call('HSET', state_key, 'queues', '0')
end
