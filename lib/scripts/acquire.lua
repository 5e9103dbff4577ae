-- Grants a batch of locks.
--
-- ARGV: state key, the guard record as the client knows it, the latest node time (us) at which to
-- act, how far (us) a fence may run ahead of the node's time, a queue entry's lease (ms), the
-- number of rows. Then all keys, all counters and all tokens; then pairs of a number of rows and
-- their terms: "NAMES TTL PROPOSAL" and, for a waiter, " TICKET". Each lock has NAMES rows, and 0
-- stands for an exclusive lock of one name.
--
-- Reply: the time; for each lock that was not granted at its proposal, its first row and its fence
-- value, a refusal or an error; the number of rows. When nothing ran: 'changed' for another record,
-- or the time negated when it is too late.
--
-- Counters have 16 digits and are compared as text, because reading a number is slow.

-- include: common.lua
local call, QUEUE = redis.call, ':__redlock:queue'
local KEY, queue_lease_ms, rows = 6, ARGV[5], ARGV[6] + 0
local COUNTER, TOKEN, RUNS = KEY + rows, KEY + 2 * rows, KEY + 3 * rows

local stored = call('HMGET', state_key, 'record', 'floor', 'queues',
    unpack(ARGV, COUNTER + 1, COUNTER + rows))
-- include: checks.lua
-- include: queues_end.lua
if any_queue and rows > 1 then
    -- include: any_queue.lua
end
local floor, ceiling = stored[2] or '', now_us + ARGV[4]

local QUEUED = 5 -- a refusal's reason, like those in room.lua
local now_ms = math.floor(now_us / 1000)
-- include: join.lua
-- include: acquire_any.lua

local answers, answered = { now_us, rows }, 1
local writes, written, highest_written = { '', '' }, 0, floor
local acquire_any, unfenced
local first_row = 1
local has_get = true -- the option of SET that spares Lua a table, and that Redis 6.2 lacks

for run = RUNS + 1, #ARGV, 2 do
    local names, ttl_ms, text, ticket = string.match(ARGV[run + 1], '^(%d+) (%d+) (%d+) ?(.*)')
    local plain, proposal, end_of_run = names == '0', text + 0, first_row + ARGV[run]
    names = plain and 1 or names + 0
    -- Rising proposals can be written together: no later one lowers a counter.
    local plausible = proposal <= ceiling and text > floor and text >= highest_written
    highest_written = plausible and text or highest_written

    for row = first_row, end_of_run - 1, names do
        local key, token, is_first, refusal = ARGV[KEY + row], ARGV[TOKEN + row], plain, nil
        if plain and any_queue then
            local head = try('ZRANGE', key .. QUEUE, '0', '0')
            is_first = not head.err and (head[1] or ticket) == ticket
        end
        local granted = false
        if is_first and has_get then
            local holder = try('SET', key, token, 'NX', 'GET', 'PX', ttl_ms)
            granted, has_get = not holder, not holder or type(holder) == 'string'
        end
        if is_first and not has_get then
            local reply = try('SET', key, token, 'NX', 'PX', ttl_ms)
            granted = reply and reply.ok
        end
        if not granted then
            acquire_any = acquire_any or make_acquire_any()
            refusal = acquire_any(KEY + row, KEY + row + names - 1, token, ttl_ms, ticket)
            any_queue = any_queue or ticket ~= ''
        end

        if refusal then
            answers[answered + 1], answers[answered + 2] = row, refusal
            answered = answered + 2
        elseif plausible and names == 1 and text > (stored[3 + row] or '') then
            writes[written + 1], writes[written + 2] = ARGV[COUNTER + row], text
            written = written + 2
        else
            unfenced = unfenced or {}
            unfenced[#unfenced + 1] = { row, names, proposal }
        end
    end
    first_row = end_of_run
end
if written > 0 then
    call('HSET', state_key, unpack(writes))
end

if unfenced then
    -- include: fence.lua
    for _, lock in ipairs(unfenced) do
        local row, names, proposal = unpack(lock)
        answers[answered + 1] = row
        answers[answered + 2] = raise_counters(COUNTER + row, COUNTER + row + names - 1, proposal)
        answered = answered + 2
    end
end
answers[answered + 1] = rows
return answers
