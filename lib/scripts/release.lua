-- Gives back a batch of locks, and wakes who is next. It needs no vote, so it ignores the guard.
--
-- ARGV: state key. Then a row for each name: key, token, and terms, which are empty or one of:
--   lKEEP TICKET   also leave the queue. If KEEP is not 0, the token stays for that many ms
--   s0 TICKET      a rollback: stay in the queue
--
-- Reply: 0, then for each row 1 if the key held the token, else 0, or an error.

-- include: common.lua
local call = redis.call
local FIRST_ROW, ROW = 2, 3
local QUEUE = ':__redlock:queue'

-- Everything but an exclusive lock without a queue. Its functions are made only on demand, since
-- the whole script runs again at every call.
local function make_general_release()
    local now_ms = math.floor(microseconds(call('TIME')) / 1000)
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
        local mode, keep_ms, ticket = string.match(terms == '' and 'l0 ' or terms, '^(.)(%d+) (.*)')
        local removed = remove_token(key, token, keep_ms)
        local left = mode == 'l' and ticket ~= '' and leave_queue(key, ticket)
        if removed or left then
            wake_next(key, ticket, kind_of(token))
        end
        return removed and 1 or 0
    end

    return function(row)
        return isolate(release, ARGV[row], ARGV[row + 1], ARGV[row + 2])
    end
end

local keys, queues, rows = {}, {}, 0
for row = FIRST_ROW, #ARGV, ROW do
    rows = rows + 1
    keys[rows], queues[rows] = ARGV[row], ARGV[row] .. QUEUE
end
local any_queue = try('EXISTS', unpack(queues)) ~= 0
local values = (any_queue and rows == 1) and {} or try('MGET', unpack(keys))

local answers, doomed, doomed_count = { 0 }, {}, 0
local general_release
for index = 1, rows do
    local row = FIRST_ROW + (index - 1) * ROW
    local terms = ARGV[row + 2]
    if values[index] == ARGV[row + 1] and (terms == '' or string.byte(terms, 2) == 48) -- '0'
        and (not any_queue or try('EXISTS', queues[index]) == 0) then
        doomed_count = doomed_count + 1
        doomed[doomed_count], answers[index + 1] = keys[index], 1
    else
        general_release = general_release or make_general_release()
        answers[index + 1] = general_release(row)
    end
end
if doomed_count > 0 then
    call('DEL', unpack(doomed))
end
return answers
