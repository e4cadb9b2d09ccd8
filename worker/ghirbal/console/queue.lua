-- The review queue. Each call is atomic, and flags and reviews give the same queue in any order,
-- so replaying the topics rebuilds it. Times are in milliseconds.
--
--   flag:DECISION    hash    a flag with its text, its card and its bucket
--   review:DECISION  hash    the latest review of a decision
--   post:KIND:ID     string  which decision is about the latest version of a post
--   copies:CARD      zset    the decisions that share a text, by time
--   verdict:CARD      hash    the latest review of any of them
--   bucket:BUCKET        zset    the waiting cards of one kind, language, category and action, by rank
--   buckets, placed            the buckets in use (set), and each waiting card's bucket (hash)
--   waiting:KIND     zset    the waiting cards, by the time of their oldest unreviewed flag
--   pending             set     decisions that may lack a review of their card's verdict
--   claim:CARD, viewer:VIEWER, skipped:VIEWER   who is looking at what; these expire
--   hour:HOUR        hash    counts for the overview
--   lease, offsets           which console feeds the queue, and how far it has read

local prefix, args = KEYS[1], cjson.decode(ARGV[2])
local now, keep, batch = args.now, args.keep, args.batch
local HOUR = 3600000
-- A raid outlasts its first verdict, but a mistake about a common text must not stand for ever.
local VERDICT_COVERS = 24 * HOUR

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

-- Puts a card in its bucket if it waits for a verdict, and takes it out if not.
local function place(card, kind)
  local copies, waiting = 'copies:' .. card, 'waiting:' .. kind
  local old_bucket, old_since = call('HGET', 'placed', card), call('ZSCORE', waiting, card)
  if old_bucket then
    call('ZREM', 'bucket:' .. old_bucket, card)
    call('HDEL', 'placed', card)
    call('ZREM', waiting, card)
  end
  call('ZREMRANGEBYSCORE', copies, '-inf', now - keep)
  local newest = call('ZREVRANGE', copies, 0, 0, 'WITHSCORES')
  local flag = newest[1] and call('HMGET', 'flag:' .. newest[1], 'bucket', 'priority')
  if not (flag and flag[1]) then
    if kind == 'flags' and old_since and tonumber(old_since) <= now - keep then count(now, 'expired', 1) end
    return
  end
  keep_with(copies, newest[2])
  local verdict, after = read('verdict:' .. card), '-inf'
  if verdict then keep_with('verdict:' .. card, newest[2]) end
  if verdict and verdict.verdict ~= 'withdrawn' then after = '(' .. (verdict.at + VERDICT_COVERS) end
  local since = call('ZRANGEBYSCORE', copies, after, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)[2]
  if since then
    call('ZADD', 'bucket:' .. flag[1], math.floor(since / 1000) - flag[2] * 1e10, card)
    call('SADD', 'buckets', flag[1])
    call('HSET', 'placed', card, flag[1])
    call('ZADD', waiting, since, card)
  end
end

local function store_review(key, review, flagged_at)
  call('HSET', key, 'at', review.at, 'verdict', review.verdict, 'tally', review.tally, 'record', review.record)
  keep_with(key, flagged_at)
end

local function store_verdict(card, review, flagged_at)
  local old = read('verdict:' .. card)
  if old and old.at >= review.at then return end
  if old then count(old.at, old.tally, -1) end
  count(review.at, review.tally, 1)
  store_review('verdict:' .. card, review, flagged_at)
  for _, id in ipairs(call('ZRANGE', 'copies:' .. card, 0, -1)) do call('SADD', 'pending', id) end
end

local function later(one, other)
  if one.partition == other.partition and one.offset ~= other.offset then return one.offset > other.offset end
  if one.sent ~= other.sent then return one.sent > other.sent end
  return one.at > other.at
end

local function add_flag(flag)
  local key, version = 'flag:' .. flag.id, flag.version
  if flag.at <= now - keep or call('EXISTS', key) == 1 then return end
  call('HSET', key, 'card', flag.card, 'kind', flag.kind, 'bucket', flag.bucket, 'priority', flag.priority,
    'summary', flag.summary, 'record', flag.record)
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
  if review then store_verdict(flag.card, review, flag.at) end
  if call('EXISTS', 'verdict:' .. flag.card) == 1 then call('SADD', 'pending', flag.id) end
  place(flag.card, flag.kind)
end

local function add_review(review)
  local old = read('review:' .. review.id)
  if review.flagged_at <= now - keep or (old and old.at >= review.at) then return end
  store_review('review:' .. review.id, review, review.flagged_at)
  local card, kind = unpack(call('HMGET', 'flag:' .. review.id, 'card', 'kind'))
  if not card then return end
  store_verdict(card, review, review.flagged_at)
  call('SADD', 'pending', review.id)
  place(card, kind)
end

local function release()
  local card = call('GET', 'viewer:' .. args.viewer)
  if card and call('GET', 'claim:' .. card) == args.viewer then call('DEL', 'claim:' .. card) end
  call('DEL', 'viewer:' .. args.viewer)
end

local function claim(card)
  local holder = call('GET', 'claim:' .. card)
  if holder and holder ~= args.viewer then return false end
  release()
  call('SET', 'claim:' .. card, args.viewer, 'PX', args.claim)
  call('SET', 'viewer:' .. args.viewer, card, 'PX', args.claim)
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

-- Claimed and skipped cards stay in their buckets. There are few, so the search steps over them.
function operations.next()
  local best, best_rank = call('GET', 'viewer:' .. args.viewer), nil
  if not (best and show(best) and claim(best)) then
    best = nil
    release()
    for _, bucket in ipairs(args.buckets) do
      for index = 0, math.huge do
        local card, rank = unpack(call('ZRANGE', 'bucket:' .. bucket, index, index, 'WITHSCORES'))
        if not card or (best and tonumber(rank) >= best_rank) then break end
        local free = call('EXISTS', 'claim:' .. card) + call('SISMEMBER', 'skipped:' .. args.viewer, card) == 0
        if free and show(card) then best, best_rank = card, tonumber(rank) end
      end
    end
  end
  return best and claim(best) and show(best)
end

function operations.skip()
  local card = call('HGET', 'flag:' .. args.id, 'card')
  if card then call('SADD', 'skipped:' .. args.viewer, card) end
  call('PEXPIRE', 'skipped:' .. args.viewer, HOUR)
  release()
end

function operations.take()
  local card = call('HGET', 'flag:' .. args.id, 'card')
  if not (card and claim(card)) then return false end
  call('SREM', 'skipped:' .. args.viewer, card)
  local summaries = {}
  for _, id in ipairs(call('ZREVRANGE', 'copies:' .. card, 0, batch - 1)) do
    summaries[#summaries + 1] = call('HGET', 'flag:' .. id, 'summary') or nil
  end
  return {call('HEXISTS', 'placed', card), call('HGET', 'verdict:' .. card, 'record'), summaries}
end

-- Copies that came after their card's verdict, or were too many for the moderator to wait for.
function operations.pending()
  local found = {}
  for _, id in ipairs(call('SRANDMEMBER', 'pending', batch)) do
    local card, summary = unpack(call('HMGET', 'flag:' .. id, 'card', 'summary'))
    local at = card and call('ZSCORE', 'copies:' .. card, id)
    local verdict, review = at and read('verdict:' .. card), read('review:' .. id)
    local due = verdict and not (review and review.at >= verdict.at)
    if due and verdict.verdict == 'withdrawn' then
      due = review
    elseif due then
      due = tonumber(at) <= verdict.at + VERDICT_COVERS
    end
    if not due then
      call('SREM', 'pending', id)
    elseif call('EXISTS', 'claim:' .. card) == 0 then
      found[#found + 1] = {summary, verdict.record}
    end
  end
  return found
end

return operations[ARGV[1]]()
