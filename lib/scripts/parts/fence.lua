-- The fence rule in full, for a lock whose value may not be its proposal. The counters are the
-- arguments from `first` to `last`.
local function raise_counters(first, last, proposal)
    local highest, raises = floor, {}
    for _, count in ipairs(call('HMGET', state_key, unpack(ARGV, first, last))) do
        highest = count and count > highest and count or highest
    end
    local value = math.max((tonumber(highest) or 0) + 1, math.min(proposal, ceiling))
    local padded = string.format('%016.0f', value)
    for at = first, last do
        raises[#raises + 1], raises[#raises + 2] = ARGV[at], padded
    end
    call('HSET', state_key, unpack(raises))
    return value
end
