-- What tokens say, and the upkeep of a set of them.

-- 'x' for exclusive, 's' for shared, 'p' for a permit.
local function kind_of(token)
    return string.sub(token, 4, 4)
end

-- The set lives as long as its longest lease.
local function fit_expiry(key)
    local last_ms = call('ZRANGE', key, '-1', '-1', 'WITHSCORES')[2]
    if last_ms then
        call('PEXPIRE', key, digits(math.max(last_ms - now_ms, 1)))
    end
end

-- Gives a permit's slot, the number of permits, its waiter's ticket and a mark of the token.
local function read_permit(token)
    return string.match(token, '^rl:p(%d+)/(%d+)/([^:]*):(....)')
end

-- Gives the marks by slot, and the set of tickets whose waiters hold a permit.
local function read_slots(key)
    local marks, holding = {}, {}
    for _, token in ipairs(call('ZRANGE', key, '0', '-1')) do
        local slot, _, ticket, mark = read_permit(token)
        marks[tonumber(slot)], holding[ticket] = mark, true
    end
    return marks, holding
end
