-- The usual hand-over of a key that is free now: the ticket `own` leaves the queue, and a writer
-- who is first is woken. If that one has lapsed, the next one's poll finds out. Other kinds of
-- waiter need release_any.
local queue = key .. QUEUE
local members = try('ZRANGE', queue, '0', '1')
local first = members[1]
if first and own ~= '' then
    local own_lease = '~' .. own
    try('ZREM', queue, own, own_lease)
    if first == own then
        first = members[2] ~= own_lease and members[2]
    end
end
local wakes_writer = first and string.sub(first, 17, 17) == 'x'
if wakes_writer then
    try('PUBLISH', string.sub(state_key, 1, -6) .. 'wake:' .. string.sub(first, 18, 33), first)
end
local handed_over = wakes_writer or not first
