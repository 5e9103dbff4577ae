-- Grants a batch of locks.
--
-- ARGV: state key, the guard record as the client knows it, the latest node time (us) at which to
-- act, how far (us) a fence may run ahead of the node's time, a queue entry's lease (ms), the
-- number of rows. Then all keys, all counters and all tokens; then pairs of a number of rows and
-- their terms, "TTL PROPOSAL" or "TTL PROPOSAL TICKET". A row with an empty token is one more name
-- of the lock above it.
--
-- Reply: the time, then for each lock its fence value, a refusal or an error. When nothing ran:
-- 'changed' for another record, or the time alone when it is too late.
--
-- The whole script runs at every call, so functions off the usual path are made only on demand.
-- Counters have 16 digits and are compared as text, because reading a number is slow.

-- include: common.lua
local call = redis.call
local KEY, rows = 6, ARGV[6] + 0
local COUNTER, TOKEN, RUNS = KEY + rows, KEY + 2 * rows, KEY + 3 * rows

local stored = call('HMGET', state_key, 'record', 'floor', 'queues',
    unpack(ARGV, COUNTER + 1, COUNTER + rows))
if stored[1] ~= ARGV[2] then
    return 'changed'
end
local time = call('TIME')
local now_us = time[1] * 1000000 + time[2]
if now_us > ARGV[3] + 0 then
    return now_us
end
local floor, ceiling = stored[2] or '', now_us + ARGV[4]

-- Until this time some name may have a queue. Where none has, no lock needs to look for its own.
local queues_end_ms = stored[3] and stored[3] + 0 or 0
local any_queue = false
if queues_end_ms * 1000 > now_us then
    -- include: any_queue.lua
    any_queue = any_queue_among(KEY + 1, KEY + rows)
elseif queues_end_ms > 0 then
    call('HSET', state_key, 'queues', '0')
end

-- For all but one free exclusive name without a queue.
local function make_general_grant()
    local now_ms = math.floor(now_us / 1000)
    local QUEUE, QUEUED = ':__redlock:queue', 5
    -- include: numbers.lua
    -- include: isolate.lua
    -- include: holder.lua
    -- include: tokens.lua
    -- include: grant.lua
    -- include: queue.lua

    -- A caller without a ticket comes after every waiter.
    local function is_next(key, kind, ticket)
        if kind == 's' then
            local tickets = first_tickets(key, MOST_READERS)
            for _, other in ipairs(tickets) do
                if other == ticket or kind_of_ticket(other) ~= 's' then
                    return other == ticket
                end
            end
            return #tickets < MOST_READERS
        end
        local first = kind == 'p' and first_without_permit(key) or nil
        if kind == 'x' then
            first = first_tickets(key, 1)[1]
        end
        return not first or first == ticket
    end

    local function grant(first_row, last_row, ttl_ms, ticket)
        local token = ARGV[TOKEN + first_row]
        local kind, refusal, queued = kind_of(token), nil, false
        for at = KEY + first_row, KEY + last_row do
            refusal = refusal or refusal_by_holder(ARGV[at], token)
            queued = queued or refusal or (any_queue and call('EXISTS', ARGV[at] .. QUEUE) == 1)
        end
        for at = KEY + first_row, queued and KEY + last_row or 0 do
            if ticket ~= '' then
                join_queue(ARGV[at], ticket, ARGV[5])
            end
            drop_lapsed(ARGV[at])
            if not refusal and not is_next(ARGV[at], kind, ticket) then
                refusal = { QUEUED, 0, '' }
            end
        end
        if refusal then
            return refusal
        end
        -- The entry stays: the attempt may yet fail on other nodes.
        for at = KEY + first_row, KEY + last_row do
            put_token(ARGV[at], token, ttl_ms)
        end
        if queued and kind == 'p' then
            wake_next(ARGV[KEY + first_row], ticket, kind)
        end
    end

    return function(...)
        return isolate(grant, ...)
    end
end

local answers, answered = { now_us, 0 }, 1
local writes, written, highest_written = { '', '' }, 0, floor
local general_grant, unfenced
local row = 1

for run = RUNS + 1, #ARGV, 2 do
    local ttl_ms, text, ticket = string.match(ARGV[run + 1], '^(%d+) (%d+) ?(.*)')
    local proposal, end_of_run = text + 0, row + ARGV[run]
    -- Rising proposals can be written together: no later one lowers a counter.
    local plausible = proposal <= ceiling and text > floor and text >= highest_written
    highest_written = plausible and text or highest_written

    while row < end_of_run do
        local key, token, last_row = ARGV[KEY + row], ARGV[TOKEN + row], row
        while ARGV[TOKEN + last_row + 1] == '' do
            last_row = last_row + 1
        end
        local reply = last_row == row and string.byte(token, 4) == 120 -- 'x'
            and (not any_queue or (rows > 1 and try('EXISTS', key .. ':__redlock:queue') == 0))
            and try('SET', key, token, 'NX', 'PX', ttl_ms)
        local refusal
        if not (reply and reply.ok) then
            general_grant = general_grant or make_general_grant()
            refusal = general_grant(row, last_row, ttl_ms, ticket)
        end

        answered = answered + 1
        answers[answered] = refusal or proposal
        if not refusal then
            if plausible and last_row == row and text > (stored[3 + row] or '') then
                writes[written + 1], writes[written + 2] = ARGV[COUNTER + row], text
                written = written + 2
            else
                unfenced = unfenced or {}
                unfenced[#unfenced + 1] = { answered, COUNTER + row, COUNTER + last_row }
            end
        end
        row = last_row + 1
    end
end
if written > 0 then
    call('HSET', state_key, unpack(writes))
end

-- The rule in full, for locks whose value is not simply the proposal.
for index = 1, unfenced and #unfenced or 0 do
    local answer, first, last = unpack(unfenced[index])
    local highest, raises = floor, {}
    for _, count in ipairs(call('HMGET', state_key, unpack(ARGV, first, last))) do
        highest = count and count > highest and count or highest
    end
    answers[answer] = math.max((tonumber(highest) or 0) + 1, math.min(answers[answer], ceiling))
    local text = string.format('%016.0f', answers[answer])
    for at = first, last do
        raises[#raises + 1], raises[#raises + 2] = ARGV[at], text
    end
    call('HSET', state_key, unpack(raises))
end
return answers
