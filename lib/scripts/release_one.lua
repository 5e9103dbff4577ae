-- Gives back one exclusive lock of one name: the counterpart of acquire_one.lua.
--
-- ARGV: state key, the key, the token, and the terms of release.lua unless they are empty.
--
-- Reply: 1 after the usual hand-over. Otherwise as in release.lua.

local KEY, TOKEN, TERMS = 2, 3, 4
local deleted
do
    -- include: common.lua
    local QUEUE = ':__redlock:queue'
    local key, own = ARGV[KEY], not ARGV[TERMS] and '' or string.match(ARGV[TERMS], '^l0 (.*)')
    deleted = own and try('GET', key) == ARGV[TOKEN]
    if deleted then
        redis.call('DEL', key)
        -- include: hand_over.lua
        if handed_over then
            return 1
        end
    end
end

-- include: release_any.lua
return { 0, 1, make_release_any()(ARGV[KEY], ARGV[TOKEN], ARGV[TERMS] or '', deleted), 1 }
