-- Gives back a batch of locks, and wakes who is next. It needs no vote, so it ignores the guard.
--
-- ARGV: state key, the number of rows. Then all keys and all tokens; then pairs of a number of rows
-- and their terms, which are empty or one of:
--   lKEEP TICKET   also leave the queue. If KEEP is not 0, the token stays for that many ms
--   sLEASE TICKET  a rollback: where the token was, be in the queue for LEASE ms
--
-- Reply: 0, then for each row 1 if the key held the token, else 0, or an error.

-- include: common.lua
local call = redis.call
local KEY, rows = 2, ARGV[2] + 0
local TOKEN, RUNS = KEY + rows, KEY + 2 * rows
local queues_end = call('HMGET', state_key, 'queues')[1] or '0'
local any_queue = queues_end ~= '0'

-- For all but an exclusive lock without a queue. Its functions are made only on demand, since the
-- whole script runs at every call.
local function make_general_release()
    local time = call('TIME')
    local now_ms = time[1] * 1000 + math.floor(time[2] / 1000)
    local QUEUE, queues_end_ms = ':__redlock:queue', queues_end + 0
    -- include: numbers.lua
    -- include: isolate.lua
    -- include: holder.lua
    -- include: tokens.lua
    -- include: queue.lua

    local function remove_token(key, token, keep_ms)
        if kind_of(token) == 'x' then
            if call_typed('GET', key) ~= token then
                return false
            end
            return keep_ms == '0' and call('DEL', key) or call('PEXPIRE', key, keep_ms)
        end
        local expiry_ms = call_typed('ZSCORE', key, token)
        if not expiry_ms then
            return false
        end
        local live = expiry_ms - now_ms >= 0
        if live and keep_ms ~= '0' then
            call('ZADD', key, digits(now_ms + keep_ms), token)
        else
            call('ZREM', key, token)
        end
        fit_expiry(key)
        return live
    end

    local function release(key, token, terms)
        local mode, ms, ticket = string.match(terms == '' and 'l0 ' or terms, '^(.)(%d+) (.*)')
        local removed = remove_token(key, token, mode == 'l' and ms or '0')
        -- A free node grants without making an entry, and a later waiter could pass through it.
        if removed and mode == 's' then
            join_queue(key, ticket, ms)
        end
        local left = mode == 'l' and ticket ~= '' and leave_queue(key, ticket)
        if removed or left then
            wake_next(key, ticket, kind_of(token))
        end
        return removed and 1 or 0
    end

    return function(...)
        return isolate(release, ...)
    end
end

if any_queue then
    -- include: any_queue.lua
    any_queue = any_queue_among(KEY + 1, KEY + rows)
end
local values = any_queue and rows == 1 and {} or try('MGET', unpack(ARGV, KEY + 1, KEY + rows))

local answers, doomed, doomed_count = { 0, 0 }, { '' }, 0
local general_release
local first_row = 1
for run = RUNS + 1, #ARGV, 2 do
    local terms, end_of_run = ARGV[run + 1], first_row + ARGV[run]
    local deletes = terms == '' or string.byte(terms, 2) == 48 -- '0'
    for row = first_row, end_of_run - 1 do
        local key, token = ARGV[KEY + row], ARGV[TOKEN + row]
        if deletes and values[row] == token
            and (not any_queue or try('EXISTS', key .. ':__redlock:queue') == 0) then
            doomed_count = doomed_count + 1
            doomed[doomed_count], answers[row + 1] = key, 1
        else
            general_release = general_release or make_general_release()
            answers[row + 1] = general_release(key, token, terms)
        end
    end
    first_row = end_of_run
end
if doomed_count > 0 then
    call('DEL', unpack(doomed))
end
return answers
