-- The review queue's state, which feed.lua fills and claims.lua hands out. Each call is atomic, and the
-- records of the topics give the same state in any order, so replaying them rebuilds it. Times are in milliseconds.
--
-- An item is a flag, an audit sample, a report or an appeal. A card is the items that share a text and
-- have no verdict. A verdict is known by the item that its moderator saw.
--
--   item:ID          hash  its card, post and summary; its `record` has the text, until an edit or deletion
--   review:ID        hash  the item's latest review
--   verdict:ID       hash  the latest verdict of a moderator who saw that item
--   judged:ID        zset  the items on which that verdict stands, by the time of their review
--   open:CARD        zset  the items on which none stands, by their time
--   latest:CARD      hash  the latest verdict on the card's text, which covers its open items for a day
--   pending          set   the keys `open:` and `judged:` whose items may lack a review of their verdict
--   deferred         set   those that wait for the end of a rebuild
--   post:ID          hash  its latest `version`, whether `removed`, and its verdict of each kind; its latest
--                          deletion (`deleted`), and the first version after that (`recreated`);
--                          for a post without an id, also the latest decision on each record of that name
--   items:POST       set   the post's items
--   author:KIND:ID   zset  the author's items, by their time
--   erased:AUTHOR          when the author was erased; the zset `erasing` has the items still to check
--   bucket:NAME      zset  the waiting cards that one choice of filters finds, by rank; `sizes` counts them
--   placed           hash  each waiting card's buckets, and the item that it shows
--   waiting          zset  the waiting cards, by the time of that item; `waiting:audit` for samples
--   hour:HOUR        hash  counts for the overview
--   reread           zset  reports and appeals whose text was left out before their post was known to be new

local prefix, args = KEYS[1], cjson.decode(ARGV[2])
local now, keep, batch = args.now, args.keep, args.batch
local HOUR = 3600000
local operations, changed_cards = {}, {}

local function call(command, key, ...)
  return redis.call(command, prefix .. key, ...)
end

local function read(key)
  local flat, found = call('HGETALL', key), {}
  for i = 1, #flat, 2 do found[flat[i]] = flat[i + 1] end
  found.at, found.stands = tonumber(found.at), found.stands == '1'
  return found.at and found
end

local function decoded(json)
  return json and cjson.decode(json)
end

-- A time that has just passed must still set an expiry, and leave the key to the rest of this call.
local function keep_until(key, time)
  local left = math.max(time - now, 1)
  if call('PTTL', key) < left then call('PEXPIRE', key, left) end
end

local function count(at, field, by)
  local hour = math.floor(at / HOUR)
  call('HINCRBY', 'hour:' .. hour, field, by)
  call('PEXPIRE', 'hour:' .. hour, hour * HOUR + args.history - now)
end

-- The bound above which a card's open items wait for a moderator.
local function uncovered(card)
  local latest = read('latest:' .. card)
  return latest and latest.stands and '(' .. (latest.at + args.covers) or '-inf'
end

-- Puts a card in its buckets if it waits for a verdict, and takes it out if not.
local function place(card)
  local open, old = 'open:' .. card, decoded(call('HGET', 'placed', card))
  if old then
    for _, bucket in ipairs(old.buckets) do
      call('ZREM', 'bucket:' .. bucket, card)
      if call('HINCRBY', 'sizes', bucket, -1) == 0 then call('HDEL', 'sizes', bucket) end
    end
    call('HDEL', 'placed', card)
    call('ZREM', old.waiting, card)
  end
  call('ZREMRANGEBYSCORE', open, '-inf', now - keep)
  local id, item
  repeat
    if id then call('ZREM', open, id) end
    id = call('ZRANGEBYSCORE', open, uncovered(card), '+inf', 'LIMIT', 0, 1)[1]
    item = id and read('item:' .. id)
  until item or not id
  if not item then
    if old and old.waiting == 'waiting' and old.at <= now - keep then count(now, 'expired', 1) end
    return
  end
  local new = {id = id, at = item.at, buckets = cjson.decode(item.buckets)}
  new.waiting = item.kind == 'audit' and 'waiting:audit' or 'waiting'
  for _, bucket in ipairs(new.buckets) do
    call('ZADD', 'bucket:' .. bucket, math.floor(item.at / 1000) - item.priority * 1e10, card)
    call('HINCRBY', 'sizes', bucket, 1)
  end
  call('HSET', 'placed', card, cjson.encode(new))
  call('ZADD', new.waiting, item.at, card)
end

local function store_review(key, review)
  call('HSET', key, 'at', review.at, 'stands', review.stands and 1 or 0, 'seen', review.seen,
    'outcome', review.outcome, 'tally', review.tally, 'record', review.record)
  keep_until(key, review.at + args.keep_reviews)
end

-- Files an item as open or judged, by what is now known of it.
local function settle(id)
  local item, review = read('item:' .. id), read('review:' .. id)
  if not item then return end
  local open, latest = 'open:' .. item.card, read('latest:' .. item.card)
  -- A verdict speaks for a text only if its moderator saw that text. An undo wins a tie.
  if review and (review.seen == id or not review.stands) then
    if not latest or latest.at < review.at or (latest.at == review.at and not review.stands) then
      store_review('latest:' .. item.card, review)
      latest = review
    end
  end
  if review and review.stands then
    call('ZADD', 'judged:' .. review.seen, review.at, id)
    keep_until('judged:' .. review.seen, item.at + keep)
    call('SADD', 'pending', 'judged:' .. review.seen)
  end
  if item.record and not (review and review.stands) then
    call('ZADD', open, item.at, id)
    keep_until(open, item.at + keep)
  else
    call('ZREM', open, id)
  end
  -- Copies are different posts, and each needs a review. Repeats of a report or an appeal are one post.
  if latest and item.event == '' then call('SADD', 'pending', open) end
  changed_cards[item.card] = true
end

local function later(one, other)
  local recreated = one.topic_id and other.topic_id and one.topic_id ~= other.topic_id
  if one.partition == other.partition and not recreated and one.offset ~= other.offset then
    return one.offset > other.offset
  end
  if one.sent ~= other.sent then return one.sent > other.sent end
  return one.at > other.at
end

local function drop_text(id)
  if call('HDEL', 'item:' .. id, 'record') == 1 then settle(id) end
end

-- A report or an appeal soon after a deletion may have crossed it, unless the id has a new post by then.
local function is_deleted(item)
  local deleted, recreated, unplaced, erased =
    unpack(call('HMGET', 'post:' .. item.post, 'deleted', 'recreated', 'unplaced', 'erased'))
  if not deleted then return false end
  local deletion = cjson.decode(deleted)
  -- If a deletion has no place on `posts`, nothing tells a later flag from a late record of the deleted post.
  if item.event == '' then return unplaced or not later(cjson.decode(item.version), deletion) end
  local is_of_new_post = recreated and not (unplaced or erased) and item.at >= cjson.decode(recreated).sent
  return item.at <= deletion.sent + (is_of_new_post and 0 or args.late_reports)
end

local function note_if_recreated(post_id, version)
  local post = 'post:' .. post_id
  local deleted, first = unpack(call('HMGET', post, 'deleted', 'recreated'))
  if not (deleted and later(cjson.decode(version), cjson.decode(deleted))) then return end
  if first and not later(cjson.decode(first), cjson.decode(version)) then return end
  call('HSET', post, 'recreated', version)
  for _, id in ipairs(call('SMEMBERS', 'items:' .. post_id)) do
    local item = read('item:' .. id)
    if item and item.event ~= '' and not item.record and not is_deleted(item) then call('ZADD', 'reread', item.at, id) end
  end
end

local function add_decision(decision)
  local post, new = 'post:' .. decision.post, cjson.decode(decision.version)
  local old, latest = decoded(call('HGET', post, decision.slot)), decoded(call('HGET', post, 'version'))
  if new.action == 'remove' then call('HSET', post, 'removed', 1) end
  if not latest or (latest.id ~= new.id and later(new, latest)) then
    call('HSET', post, 'version', decision.version)
  end
  if not old or (old.id ~= new.id and later(new, old)) then
    call('HSET', post, decision.slot, decision.version)
    if old then drop_text(old.id) end
  end
  note_if_recreated(decision.post, decision.version)
  keep_until(post, decision.at + keep)
end

local function delete_post(post_id, version, unplaced)
  local post = 'post:' .. post_id
  local old = decoded(call('HGET', post, 'deleted'))
  local is_new = not old or later(cjson.decode(version), old)
  if is_new then
    local versions = call('HMGET', post, 'recreated', 'version')
    call('HSET', post, 'deleted', version)
    call('HDEL', post, 'recreated')
    for _, each in ipairs(versions) do
      if each then note_if_recreated(post_id, each) end
    end
  end
  if unplaced and call('HSETNX', post, 'unplaced', 1) == 1 then is_new = true end
  keep_until(post, now + args.keep_deletions)
  -- An erasure comes here for each of a post's reports, and there may be thousands.
  if not is_new then return end
  for _, id in ipairs(call('SMEMBERS', 'items:' .. post_id)) do
    local item = read('item:' .. id)
    if item and is_deleted(item) then drop_text(id) end
  end
end

local function delete_if_erased(id, item)
  local erasure = item.author ~= '' and call('GET', 'erased:' .. item.author)
  if erasure and not later(cjson.decode(item.version), cjson.decode(erasure)) then
    call('ZREM', 'author:' .. item.kind .. ':' .. item.author, id)
    call('HSET', 'post:' .. item.post, 'erased', 1)
    delete_post(item.post, erasure)
  end
end

local function erase_author(erasure)
  local key = 'erased:' .. erasure.author
  local old = decoded(call('GET', key))
  if old and not later(cjson.decode(erasure.version), old) then return end
  call('SET', key, erasure.version, 'PX', args.keep_deletions)
  for _, kind in ipairs(args.kinds) do
    call('ZUNIONSTORE', 'erasing', 2, prefix .. 'erasing', prefix .. 'author:' .. kind .. ':' .. erasure.author)
  end
end

local function add_item(item)
  local key, id = 'item:' .. item.id, item.id
  if call('EXISTS', key) == 1 then
    if call('ZSCORE', 'reread', id) and not is_deleted(item) then
      call('HSET', key, 'record', item.record)
      settle(id)
    end
    return
  end
  for _, field in ipairs({'at', 'card', 'kind', 'event', 'post', 'author', 'version', 'buckets', 'priority',
    'harms', 'summary'}) do
    call('HSET', key, field, item[field])
  end
  keep_until(key, item.at + keep)
  call('SADD', 'items:' .. item.post, id)
  keep_until('items:' .. item.post, item.at + keep)
  if item.author ~= '' then
    local author = 'author:' .. item.kind .. ':' .. item.author
    call('ZREMRANGEBYSCORE', author, '-inf', now - keep)
    call('ZADD', author, item.at, id)
    keep_until(author, item.at + keep)
    delete_if_erased(id, item)
  end
  local current = true
  if item.event == '' then
    count(item.at, item.action, 1)
    add_decision(item)
    current = cjson.decode(call('HGET', 'post:' .. item.post, item.slot)).id == id
  end
  if current and not is_deleted(item) then call('HSET', key, 'record', item.record) end
  settle(id)
end

local function add_review(review)
  local post, old = 'post:' .. review.post, read('review:' .. review.id)
  if review.outcome == 'remove' then call('HSET', post, 'removed', 1) end
  if not old or old.at < review.at then
    if old then call('ZREM', 'judged:' .. old.seen, review.id) end
    store_review('review:' .. review.id, review)
    local verdict = read('verdict:' .. review.seen)
    if not verdict or verdict.at < review.at then
      if verdict then count(verdict.at, verdict.tally, -1) end
      count(review.at, review.tally, 1)
      store_review('verdict:' .. review.seen, review)
      call('SADD', 'pending', 'judged:' .. review.seen)
    end
    if tonumber(call('HGET', post, 'at:' .. review.kind) or 0) < review.at then
      call('HSET', post, 'at:' .. review.kind, review.at, 'verdict:' .. review.kind, review.record,
        'sent:' .. review.kind, review.sent)
    end
    settle(review.id)
  end
  keep_until(post, review.at + args.keep_reviews)
end

function operations.add()
  for _, review in ipairs(args.reviews) do add_review(review) end
  for _, deletion in ipairs(args.deletions) do delete_post(deletion.post, deletion.version, deletion.unplaced) end
  for _, erasure in ipairs(args.erasures) do erase_author(erasure) end
  for _, item in ipairs(args.items) do add_item(item) end
  -- An allowed post matters only as an edit of one that is known.
  for _, decision in ipairs(args.decisions) do
    if decision.action ~= 'allow' or call('EXISTS', 'post:' .. decision.post) == 1 then add_decision(decision) end
  end
  for _, id in ipairs(call('ZRANGE', 'erasing', 0, batch - 1)) do
    local item = read('item:' .. id)
    if item then delete_if_erased(id, item) end
    call('ZREM', 'erasing', id)
  end
  -- While rebuilding, old flags are expected, and they may have had a verdict.
  if args.too_old > 0 and call('HGET', 'progress', 'ready') then count(now, 'expired', args.too_old) end
  for card in pairs(changed_cards) do place(card) end
end
