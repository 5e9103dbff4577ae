-- Whether any of these arguments is a key with a queue.
local function any_queue_among(first, last)
    if first == last then
        return try('EXISTS', ARGV[first] .. ':__redlock:queue') ~= 0
    end
    local queues = {}
    for at = first, last do
        queues[at - first + 1] = ARGV[at] .. ':__redlock:queue'
    end
    return try('EXISTS', unpack(queues)) ~= 0
end
