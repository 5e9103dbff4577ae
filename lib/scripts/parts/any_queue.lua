-- One look at all the batch's queues, to spare each lock its own.
local queues = {}
for row = 1, rows do
    queues[row] = ARGV[KEY + row] .. QUEUE
end
any_queue = try('EXISTS', unpack(queues)) ~= 0
