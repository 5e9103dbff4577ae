-- Looks after a batch of held locks. Without rows it is the keep-alive.
--
-- ARGV: state key, the guard record as the client knows it, the latest node time (us) at which to
-- act, the number of rows. Then all keys and all tokens; then pairs of a number of rows and their
-- terms, which are one of:
--   eLEASE           if the key holds the token, make it last at least LEASE ms more
--   hLEASE           heal: the same, but first put the token there if it has room
--   fFENCE COUNTER   if the key holds the token, raise the counter to at least FENCE (16 digits)
--
-- Reply: the time, then for each row the ms that the token lasts at least (0 if it is not there) or
-- an error. When nothing ran: 'changed' for another record, or the time alone when it is too late.

-- include: common.lua
local call = redis.call
local KEY, rows = 4, ARGV[4] + 0
local TOKEN, RUNS = KEY + rows, KEY + 2 * rows

if call('HMGET', state_key, 'record')[1] ~= ARGV[2] then
    return 'changed'
end
local time = call('TIME')
local now_us = time[1] * 1000000 + time[2]
if now_us > ARGV[3] + 0 then
    return now_us
end

-- For all but renewing an exclusive lock. Its functions are made only on demand, since the whole
-- script runs at every call.
local function make_general_step()
    local now_ms = math.floor(now_us / 1000)
    -- include: numbers.lua
    -- include: isolate.lua
    -- include: holder.lua
    -- include: tokens.lua
    -- include: grant.lua

    -- It never shortens: a stale short extend can arrive after a newer long one.
    local function prolong(key, token, lease_ms)
        local left_ms
        if kind_of(token) == 'x' then
            left_ms = call_typed('GET', key) == token and call('PTTL', key)
        else
            local expiry_ms = call_typed('ZSCORE', key, token)
            left_ms = expiry_ms and expiry_ms - now_ms >= 0 and expiry_ms - now_ms
        end
        if not left_ms then
            return 0
        end
        local wanted_ms = lease_ms + 0
        if wanted_ms == 0 or left_ms >= wanted_ms then
            return math.max(left_ms, 1)
        end
        if kind_of(token) == 'x' then
            call('PEXPIRE', key, lease_ms)
        else
            put_token(key, token, lease_ms)
        end
        return wanted_ms
    end

    local function heal(key, token, lease_ms)
        if not refusal_by_holder(key, token) then
            put_token(key, token, lease_ms)
        end
        return prolong(key, token, lease_ms)
    end

    local function raise_fence(key, token, terms)
        local fence, counter = string.match(terms, '^(%d+) (%d+)')
        local left_ms = prolong(key, token, '0')
        if left_ms > 0 and (call('HMGET', state_key, counter)[1] or '') < fence then
            call('HSET', state_key, counter, fence)
        end
        return left_ms
    end

    local steps = { e = prolong, h = heal, f = raise_fence }
    return function(key, token, action, value)
        return isolate(steps[action], key, token, value)
    end
end

local values = rows > 0 and try('MGET', unpack(ARGV, KEY + 1, KEY + rows))
local answers, first_row = { now_us }, 1
local general_step
local has_gt = true -- the option of PEXPIRE that Redis 6.2 lacks
for run = RUNS + 1, #ARGV, 2 do
    local terms, end_of_run = ARGV[run + 1], first_row + ARGV[run]
    local action, value = string.sub(terms, 1, 1), string.sub(terms, 2)
    local lease_ms = action == 'e' and value + 0 or 0
    for row = first_row, end_of_run - 1 do
        local key, token = ARGV[KEY + row], ARGV[TOKEN + row]
        local renews = lease_ms > 0 and values[row] == token
        has_gt = has_gt and not (renews and type(try('PEXPIRE', key, value, 'GT')) == 'table')
        if renews and has_gt then
            answers[row + 1] = lease_ms
        else
            general_step = general_step or make_general_step()
            answers[row + 1] = general_step(key, token, action, value)
        end
    end
    first_row = end_of_run
end
return answers
