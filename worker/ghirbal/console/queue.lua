-- The review queue. Each call is atomic, and flags and reviews give the same queue in any order,
-- so replaying the topics rebuilds it. Times are in milliseconds.
--
--   flag:DECISION    hash    a flag with its text, its card and its lane
--   review:DECISION  hash    the latest review of a decision
--   post:KIND:ID     string  which decision is about the latest version of a post
--   copies:CARD      zset    the decisions that share a text, by time
--   ruling:CARD      hash    the latest review of any of them
--   lane:LANE        zset    the waiting cards of one kind, language, category and action, by rank
--   lanes, placed            the lanes in use (set), and each waiting card's lane (hash)
--   waiting:KIND     zset    the waiting cards, by the time of their oldest unreviewed flag
--   owed             set     decisions that may lack a review of their card's ruling
--   claim:CARD, seat:SEAT, skipped:SEAT   who is looking at what; these expire
--   hour:HOUR        hash    counts for the overview
--   lease, offsets           which console feeds the queue, and how far it has read

local prefix, args = KEYS[1], cjson.decode(ARGV[2])
local now, keep, batch = args.now, args.keep, args.batch
local HOUR = 3600000
-- A raid outlasts its first verdict, but a mistake about a common text must not stand for ever.
local RULING_COVERS = 24 * HOUR

local function call(command, key, ...)
  return redis.call(command, prefix .. key, ...)
end

local function read(key)
  local flat, found = call('HGETALL', key), {}
  for i = 1, #flat, 2 do found[flat[i]] = flat[i + 1] end
  found.at = tonumber(found.at)
  return found.at and found
end

local function keep_with(key, flagged_at)
  local left = flagged_at + keep - now
  if call('PTTL', key) < left then call('PEXPIRE', key, left) end
end

local function count(at, field, by)
  local hour = math.floor(at / HOUR)
  call('HINCRBY', 'hour:' .. hour, field, by)
  call('PEXPIRE', 'hour:' .. hour, hour * HOUR + args.history - now)
end

-- Puts a card in its lane if it waits for a verdict, and takes it out if not.
local function place(card, kind)
  local copies, waiting = 'copies:' .. card, 'waiting:' .. kind
  local old_lane, old_since = call('HGET', 'placed', card), call('ZSCORE', waiting, card)
  if old_lane then
    call('ZREM', 'lane:' .. old_lane, card)
    call('HDEL', 'placed', card)
    call('ZREM', waiting, card)
  end
  call('ZREMRANGEBYSCORE', copies, '-inf', now - keep)
  local newest = call('ZREVRANGE', copies, 0, 0, 'WITHSCORES')
  local flag = newest[1] and call('HMGET', 'flag:' .. newest[1], 'lane', 'priority')
  if not (flag and flag[1]) then
    if kind == 'flags' and old_since and tonumber(old_since) <= now - keep then count(now, 'expired', 1) end
    return
  end
  keep_with(copies, newest[2])
  local ruling, after = read('ruling:' .. card), '-inf'
  if ruling then keep_with('ruling:' .. card, newest[2]) end
  if ruling and ruling.verdict ~= 'withdrawn' then after = '(' .. (ruling.at + RULING_COVERS) end
  local since = call('ZRANGEBYSCORE', copies, after, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)[2]
  if since then
    call('ZADD', 'lane:' .. flag[1], math.floor(since / 1000) - flag[2] * 1e10, card)
    call('SADD', 'lanes', flag[1])
    call('HSET', 'placed', card, flag[1])
    call('ZADD', waiting, since, card)
  end
end

local function store_review(key, review, flagged_at)
  call('HSET', key, 'at', review.at, 'verdict', review.verdict, 'tally', review.tally, 'record', review.record)
  keep_with(key, flagged_at)
end

local function rule(card, review, flagged_at)
  local old = read('ruling:' .. card)
  if old and old.at >= review.at then return end
  if old then count(old.at, old.tally, -1) end
  count(review.at, review.tally, 1)
  store_review('ruling:' .. card, review, flagged_at)
  for _, id in ipairs(call('ZRANGE', 'copies:' .. card, 0, -1)) do call('SADD', 'owed', id) end
end

local function later(one, other)
  if one.partition == other.partition and one.offset ~= other.offset then return one.offset > other.offset end
  if one.sent ~= other.sent then return one.sent > other.sent end
  return one.at > other.at
end

local function add_flag(flag)
  local key, version = 'flag:' .. flag.id, flag.version
  if flag.at <= now - keep or call('EXISTS', key) == 1 then return end
  call('HSET', key, 'card', flag.card, 'kind', flag.kind, 'lane', flag.lane, 'priority', flag.priority,
    'subject', flag.subject, 'record', flag.record)
  keep_with(key, flag.at)
  count(flag.at, flag.action, 1)
  version.at, version.id, version.card = flag.at, flag.id, flag.card
  local post = 'post:' .. flag.kind .. ':' .. flag.post
  local stored = call('GET', post)
  local old = stored and cjson.decode(stored)
  if not old or later(version, old) then
    call('SET', post, cjson.encode(version), 'PX', flag.at + keep - now)
    call('ZADD', 'copies:' .. flag.card, flag.at, flag.id)
    if old then
      call('ZREM', 'copies:' .. old.card, old.id)
      place(old.card, flag.kind)
    end
  end
  local review = read('review:' .. flag.id)
  if review then rule(flag.card, review, flag.at) end
  if call('EXISTS', 'ruling:' .. flag.card) == 1 then call('SADD', 'owed', flag.id) end
  place(flag.card, flag.kind)
end

local function add_review(review)
  local old = read('review:' .. review.id)
  if review.flagged_at <= now - keep or (old and old.at >= review.at) then return end
  store_review('review:' .. review.id, review, review.flagged_at)
  local card, kind = unpack(call('HMGET', 'flag:' .. review.id, 'card', 'kind'))
  if not card then return end
  rule(card, review, review.flagged_at)
  call('SADD', 'owed', review.id)
  place(card, kind)
end

local function release()
  local card = call('GET', 'seat:' .. args.seat)
  if card and call('GET', 'claim:' .. card) == args.seat then call('DEL', 'claim:' .. card) end
  call('DEL', 'seat:' .. args.seat)
end

local function claim(card)
  local holder = call('GET', 'claim:' .. card)
  if holder and holder ~= args.seat then return false end
  release()
  call('SET', 'claim:' .. card, args.seat, 'PX', args.claim)
  call('SET', 'seat:' .. args.seat, card, 'PX', args.claim)
  return true
end

local function show(card)
  local id = call('HEXISTS', 'placed', card) == 1 and call('ZREVRANGE', 'copies:' .. card, 0, 0)[1]
  local record = id and call('HGET', 'flag:' .. id, 'record')
  return record and {record, call('ZCARD', 'copies:' .. card)}
end

local operations = {release = release}

function operations.add()
  for _, review in ipairs(args.reviews) do add_review(review) end
  for _, flag in ipairs(args.flags) do add_flag(flag) end
end

-- The lease changes with every batch, so a Redis that lost any of them no longer matches the feed's.
function operations.feed()
  if (call('GET', 'lease') or '') ~= args.lease then return 0 end
  call('SET', 'lease', args.next_lease, 'PX', args.lease_time)
  operations.add()
  for partition, offset in pairs(args.offsets) do call('HSET', 'offsets', partition, offset) end
  for _, kind in ipairs({'flags', 'audit'}) do
    local expired = call('ZRANGEBYSCORE', 'waiting:' .. kind, '-inf', now - keep, 'LIMIT', 0, batch)
    for _, card in ipairs(expired) do place(card, kind) end
  end
  return 1
end

function operations.resign()
  if call('GET', 'lease') == args.lease then call('DEL', 'lease') end
end

-- Claimed and skipped cards stay in their lanes. There are few, so the search steps over them.
function operations.next()
  local best, best_rank = call('GET', 'seat:' .. args.seat), nil
  if not (best and show(best) and claim(best)) then
    best = nil
    release()
    for _, lane in ipairs(args.lanes) do
      for index = 0, math.huge do
        local card, rank = unpack(call('ZRANGE', 'lane:' .. lane, index, index, 'WITHSCORES'))
        if not card or (best and tonumber(rank) >= best_rank) then break end
        local free = call('EXISTS', 'claim:' .. card) + call('SISMEMBER', 'skipped:' .. args.seat, card) == 0
        if free and show(card) then best, best_rank = card, tonumber(rank) end
      end
    end
  end
  return best and claim(best) and show(best)
end

function operations.skip()
  local card = call('HGET', 'flag:' .. args.id, 'card')
  if card then call('SADD', 'skipped:' .. args.seat, card) end
  call('PEXPIRE', 'skipped:' .. args.seat, HOUR)
  release()
end

function operations.take()
  local card = call('HGET', 'flag:' .. args.id, 'card')
  if not (card and claim(card)) then return false end
  call('SREM', 'skipped:' .. args.seat, card)
  local subjects = {}
  for _, id in ipairs(call('ZREVRANGE', 'copies:' .. card, 0, batch - 1)) do
    subjects[#subjects + 1] = call('HGET', 'flag:' .. id, 'subject') or nil
  end
  return {call('HEXISTS', 'placed', card), call('HGET', 'ruling:' .. card, 'record'), subjects}
end

-- Copies that came after their card's ruling, or were too many for the moderator to wait for.
function operations.owed()
  local found = {}
  for _, id in ipairs(call('SRANDMEMBER', 'owed', batch)) do
    local card, subject = unpack(call('HMGET', 'flag:' .. id, 'card', 'subject'))
    local at = card and call('ZSCORE', 'copies:' .. card, id)
    local ruling, review = at and read('ruling:' .. card), read('review:' .. id)
    local owes = ruling and not (review and review.at >= ruling.at)
    if owes and ruling.verdict == 'withdrawn' then
      owes = review
    elseif owes then
      owes = tonumber(at) <= ruling.at + RULING_COVERS
    end
    if not owes then
      call('SREM', 'owed', id)
    elseif call('EXISTS', 'claim:' .. card) == 0 then
      found[#found + 1] = {subject, ruling.record}
    end
  end
  return found
end

return operations[ARGV[1]]()
