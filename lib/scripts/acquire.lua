-- Grants a batch of locks.
--
-- ARGV: state key, the guard record as the client knows it, the latest node time (us) at which to
-- act, how far (us) a fence may run ahead of the node's time, a queue entry's lease (ms).
-- Then a row for each name: key, counter, token, terms ("TTL" or "TTL TICKET"), proposed fence.
-- A row with an empty token is one more name of the lock above it.
--
-- Reply: the time, then for each lock its fence value, a refusal or an error. When nothing ran:
-- 'changed' for another record, or the time alone when it is too late.

-- include: common.lua
local call = redis.call
local FIRST_ROW, ROW = 6, 5
local QUEUE = ':__redlock:queue'
local end_of_rows = #ARGV

local fields, queues, rows = { 'record', 'floor' }, {}, 0
for row = FIRST_ROW, end_of_rows, ROW do
    rows = rows + 1
    queues[rows], fields[rows + 2] = ARGV[row] .. QUEUE, ARGV[row + 1]
end
local stored = call('HMGET', state_key, unpack(fields))
if stored[1] ~= ARGV[2] then
    return 'changed'
end
local now_us = microseconds(call('TIME'))
if now_us > tonumber(ARGV[3]) then
    return now_us
end

-- Everything but one free exclusive name without a queue. Its functions are made only on demand,
-- since the whole script runs again at every call.
local function make_general_grant()
    local now_ms = math.floor(now_us / 1000)
    local QUEUED = 5
    -- include: isolate.lua
    -- include: holder.lua
    -- include: tokens.lua
    -- include: grant.lua
    -- include: queue.lua

    local function join_queue(key, ticket)
        local queue, lease_ms = key .. QUEUE, ARGV[5]
        call('ZADD', queue, '0', ticket, digits(now_ms + lease_ms), '~' .. ticket)
        if call('PTTL', queue) < tonumber(lease_ms) then
            call('PEXPIRE', queue, lease_ms)
        end
    end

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

    local function grant(first_row, last_row, token, ttl_ms, ticket)
        local kind, refusal = kind_of(token), nil
        local queued = false
        for row = first_row, last_row, ROW do
            refusal = refusal or refusal_by_holder(ARGV[row], token)
            queued = queued or refusal or call('EXISTS', ARGV[row] .. QUEUE) == 1
        end
        for row = first_row, queued and last_row or 0, ROW do
            drop_lapsed(ARGV[row])
            if ticket ~= '' then
                join_queue(ARGV[row], ticket)
            end
            if not refusal and not is_next(ARGV[row], kind, ticket) then
                refusal = { QUEUED, 0, '' }
            end
        end
        if refusal then
            return refusal
        end
        -- The entry stays: the attempt may yet fail on other nodes.
        for row = first_row, last_row, ROW do
            put_token(ARGV[row], token, ttl_ms)
        end
        if queued and kind == 'p' then
            wake_next(ARGV[first_row], ticket, kind)
        end
    end

    return function(...)
        return isolate(grant, ...)
    end
end

local any_queue = try('EXISTS', unpack(queues)) ~= 0
local floor, ceiling = tonumber(stored[2]) or 0, now_us + ARGV[4]
local answers, answered = { now_us }, 1
local raised, writes, written = {}, {}, 0
local general_grant, terms, ttl_ms, ticket
local row, index = FIRST_ROW, 1

while row < end_of_rows do
    local token, last_row = ARGV[row + 2], row
    while ARGV[last_row + ROW + 2] == '' do
        last_row = last_row + ROW
    end
    if ARGV[row + 3] ~= terms then
        terms = ARGV[row + 3]
        ttl_ms, ticket = string.match(terms, '^(%d+) ?(.*)')
    end

    local granted, answer = false, nil
    if last_row == row and string.byte(token, 4) == 120 -- 'x'
        and (not any_queue or (rows > 1 and try('EXISTS', queues[index]) == 0)) then
        local reply = try('SET', ARGV[row], token, 'NX', 'PX', ttl_ms)
        granted = reply and reply.ok
    end
    if not granted then
        general_grant = general_grant or make_general_grant()
        answer = general_grant(row, last_row, token, ttl_ms, ticket)
        any_queue = any_queue or ticket ~= ''
    end

    local last_index = index + (last_row - row) / ROW
    if not answer then
        local text = ARGV[row + 4]
        local proposal, highest = tonumber(text), floor
        for field = index + 2, last_index + 2 do
            local count = raised[fields[field]] or tonumber(stored[field]) or 0
            highest = count > highest and count or highest
        end
        answer = proposal
        if proposal > ceiling or proposal <= highest then
            answer = math.max(highest + 1, math.min(proposal, ceiling))
            text = digits(answer)
        end
        for field = index + 2, last_index + 2 do
            raised[fields[field]] = answer
            writes[written + 1], writes[written + 2] = fields[field], text
            written = written + 2
        end
    end
    answered = answered + 1
    answers[answered] = answer
    row, index = last_row + ROW, last_index + 1
end

if written > 0 then
    call('HSET', state_key, unpack(writes))
end
return answers
