-- Looks after a batch of held locks. Without rows it is the keep-alive.
--
-- ARGV: state key, the guard record as the client knows it, the latest node time (us) at which to
-- act. Then a row for each name: key, token, and one of these terms:
--   eLEASE           if the key holds the token, make it last at least LEASE ms more
--   hLEASE           heal: the same, but first put the token there if it has room
--   fFENCE COUNTER   if the key holds the token, raise the counter to at least FENCE
--
-- Reply: the time, then for each row the token's time left in ms (0 if it is not there) or an
-- error. When nothing ran: 'changed' for another record, or the time alone when it is too late.

-- include: common.lua
local call = redis.call
local FIRST_ROW, ROW = 4, 3

if call('HMGET', state_key, 'record')[1] ~= ARGV[2] then
    return 'changed'
end
local now_us = microseconds(call('TIME'))
if now_us > tonumber(ARGV[3]) then
    return now_us
end
local now_ms = math.floor(now_us / 1000)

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
    local wanted_ms = tonumber(lease_ms)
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
    if left_ms > 0 and (tonumber(call('HMGET', state_key, counter)[1]) or 0) < tonumber(fence) then
        call('HSET', state_key, counter, fence)
    end
    return left_ms
end

local steps = { e = prolong, h = heal, f = raise_fence }
local answers, answered = { now_us }, 1
local terms, step, value
for row = FIRST_ROW, #ARGV, ROW do
    if ARGV[row + 2] ~= terms then
        terms = ARGV[row + 2]
        step, value = steps[string.sub(terms, 1, 1)], string.sub(terms, 2)
    end
    answered = answered + 1
    answers[answered] = isolate(step, ARGV[row], ARGV[row + 1], value)
end
return answers
