-- Reads, repairs and promotes the node's guard record:
--   "FORMAT STATE RUN_ID NONCE SINCE_MS QUARANTINE_MS", with '-' for an unknown run_id.
-- INFO is read here, so that nothing can erase data between its signs and the record.
--
-- ARGV: state key, action, a fresh nonce, the client's own quarantine (ms), the longest that it
-- knows of, 'strict' or '', the run_id that it has seen voting here, the nonce that it expects,
-- a floor for the counters. Every action repairs first, and then:
--   read      nothing more
--   survey    finds the highest counter
--   promote   lets the expected record vote if its quarantine is over
--   found     lets the expected record vote if it is pending
--   init      lets any record vote, and sets its quarantine
--
-- Reply: the time, what makes the node unfit or '', the record, the server's name and version or
-- '' where INFO is denied, the eviction policy, 1 if that can drop keys, the highest counter.

-- include: common.lua
local FORMAT = 1
local action, fresh_nonce, strict, voted_run_id = ARGV[2], ARGV[3], ARGV[6] ~= '', ARGV[7]
local own_quarantine_ms, longest_quarantine_ms = tonumber(ARGV[4]), tonumber(ARGV[5])

-- include: numbers.lua
-- include: permissions.lua

-- A server's own denial does not say which command it was.
local function need(...)
    local result = try(...)
    if is_denied(result) then
        error('NOPERM missing ' .. missing(NEEDED), 0)
    elseif type(result) == 'table' and result.err then
        error(result.err, 0)
    end
    return result
end

local time = need('TIME')
local now_us = time[1] * 1000000 + time[2]
local now_ms = math.floor(now_us / 1000)

local info = try('INFO', 'all')
info = type(info) == 'string' and info or ''

local function info_field(name)
    local _, colon = string.find(info, '\n' .. name .. ':', 1, true)
    return colon and string.match(info, '^[^\r\n]*', colon + 1)
end

local function reply(unfit, record, highest)
    local valkey, policy = info_field('valkey_version'), info_field('maxmemory_policy') or ''
    local release = info_field('redis_version')
    local version = valkey and 'valkey ' .. valkey or release and 'redis ' .. release or ''
    local evicts = policy ~= '' and policy ~= 'noeviction' and info_field('maxmemory') ~= '0'
    return { now_us, unfit, record, version, policy, evicts and 1 or 0, highest }
end

if info_field('cluster_enabled') == '1' then
    return reply('cluster', '', 0)
elseif (info_field('role') or 'master') ~= 'master' then
    return reply('replica', '', 0)
end

local run_id = info_field('run_id') or '-'

-- Uptime alone proves nothing: a flushed node and a promoted replica both have plenty.
local function only_a_restart_erased()
    if strict or run_id == voted_run_id or info_field('evicted_keys') ~= '0'
        or not string.find(info_field('master_replid2') or '', '^0+$')
        or not string.find(info, '# Commandstats', 1, true) then
        return false
    end
    -- CONFIG RESETSTAT erases the other signs. Redis 6.2 counts it as plain CONFIG.
    local signs = {
        'flushall', 'flushdb', 'swapdb', 'replicaof', 'slaveof', 'config|resetstat', 'config',
    }
    for _, command in ipairs(signs) do
        if info_field('cmdstat_' .. command) then
            return false
        end
    end
    return true
end

local stored = need('HMGET', state_key, 'record', 'floor')
local text = stored[1] or ''
if (tonumber(string.match(text, '^%d+')) or 0) > FORMAT then
    return reply('format', '', 0)
end
local state, owner, nonce, since_ms, quarantine_ms =
    string.match(text, '^%d+ (%a+) (%S+) (%S+) (%d+) (%d+)$')
since_ms = tonumber(since_ms)
quarantine_ms = math.max(tonumber(quarantine_ms) or 0, own_quarantine_ms)
longest_quarantine_ms = math.max(quarantine_ms, longest_quarantine_ms)

-- A client without INFO can neither check a run_id nor write one. Taking its record as foreign
-- would let an operator's first look stop all nodes at once.
local trusted = owner == run_id or (owner and run_id == '-') or (owner == '-' and not strict)
if not trusted then
    state = text == '' and 'pending' or 'quarantined'
    owner, nonce, since_ms, quarantine_ms = run_id, fresh_nonce, now_ms, longest_quarantine_ms
    if only_a_restart_erased() then
        since_ms = now_ms - math.max(info_field('uptime_in_seconds') - 1, 0) * 1000
    end
elseif owner == '-' then
    owner = run_id
end

local expected = nonce == ARGV[8]
local served = now_ms > since_ms + longest_quarantine_ms
if action == 'init' or (expected and action == 'found' and state == 'pending')
    or (expected and action == 'promote' and state ~= 'voting' and served) then
    state = 'voting'
    quarantine_ms = action == 'init' and own_quarantine_ms or longest_quarantine_ms
    local floor = math.max(now_us, ARGV[9], stored[2] or 0)
    need('HSET', state_key, 'floor', string.format('%016.0f', floor))
end

local record =
    table.concat({ FORMAT, state, owner, nonce, digits(since_ms), digits(quarantine_ms) }, ' ')
if record ~= text then
    need('HSET', state_key, 'record', record)
end

-- Counters and the floor are the values of 16 digits. 0 means that the node has never granted.
local highest, found = '', 0
for _, value in ipairs(action == 'survey' and need('HVALS', state_key) or {}) do
    if #value == 16 then
        highest, found = value > highest and value or highest, found + 1
    end
end
return reply('', record, found > (stored[2] and 1 or 0) and highest + 0 or 0)
