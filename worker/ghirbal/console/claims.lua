-- Hands out the cards of queue.lua, which runs first in the same script. A viewer is one open page.
--
--   claim:CARD, viewer:VIEWER, skipped:VIEWER   who is looking at what; these expire
--   signed-out:DIGEST                           a session that its moderator has ended

local SHOWN = 5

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

local function shown_item(card)
  local placed = decoded(call('HGET', 'placed', card))
  return placed and call('HEXISTS', 'item:' .. placed.id, 'record') == 1 and placed.id
end

local function post_of(item)
  local post, verdicts, judged = 'post:' .. item.post, {}, {}
  for _, kind in ipairs(args.kinds) do
    verdicts[kind] = call('HGET', post, 'verdict:' .. kind) or nil
    judged[kind] = call('HGET', post, 'sent:' .. kind) or nil
  end
  return {version = call('HGET', post, 'version') or nil, removed = call('HEXISTS', post, 'removed'),
    verdicts = verdicts, judged = judged}
end

local function show(card)
  local id, open, bound = shown_item(card), 'open:' .. card, uncovered(card)
  local item, latest = read('item:' .. id), read('latest:' .. card)
  local shown = {item = item.record, post = post_of(item), repeats = {}, history = {}}
  shown.copies = call('ZCOUNT', open, bound, '+inf')
  -- After an undo, the other copies are on their way back.
  if latest and not latest.stands then shown.copies = shown.copies + call('ZCARD', 'judged:' .. latest.seen) end
  if item.event ~= '' then
    for _, other in ipairs(call('ZRANGEBYSCORE', open, bound, '+inf', 'LIMIT', 0, SHOWN)) do
      shown.repeats[#shown.repeats + 1] = call('HGET', 'item:' .. other, 'record') or nil
    end
  end
  local author = 'author:flags:' .. item.author
  shown.other_flags = call('ZCOUNT', author, now - keep, '+inf') - (call('ZSCORE', author, id) and 1 or 0)
  for _, other in ipairs(call('ZREVRANGE', author, 0, SHOWN)) do
    local summary, harms = unpack(call('HMGET', 'item:' .. other, 'summary', 'harms'))
    if summary and other ~= id and #shown.history < SHOWN then
      local verdict = call('HGET', 'review:' .. other, 'record') or nil
      shown.history[#shown.history + 1] = {decision = summary, harms = harms, verdict = verdict}
    end
  end
  return cjson.encode(shown)
end

operations.release = release

-- Claimed and skipped cards stay in their buckets. There are few, so the search steps over them.
function operations.next()
  local best, best_rank = call('GET', 'viewer:' .. args.viewer), nil
  if not (best and shown_item(best) and claim(best)) then
    best = nil
    release()
    for _, bucket in ipairs(args.buckets) do
      for index = 0, math.huge do
        local card, rank = unpack(call('ZRANGE', 'bucket:' .. bucket, index, index, 'WITHSCORES'))
        if not card or (best and tonumber(rank) >= best_rank) then break end
        local free = call('EXISTS', 'claim:' .. card) + call('SISMEMBER', 'skipped:' .. args.viewer, card) == 0
        if free and shown_item(card) then best, best_rank = card, tonumber(rank) end
      end
    end
  end
  return best and claim(best) and show(best)
end

function operations.skip()
  local card = call('HGET', 'item:' .. args.id, 'card')
  if card then call('SADD', 'skipped:' .. args.viewer, card) end
  call('PEXPIRE', 'skipped:' .. args.viewer, HOUR)
  release()
end

function operations.take()
  local item = read('item:' .. args.id)
  if not (item and claim(item.card)) then return false end
  call('SREM', 'skipped:' .. args.viewer, item.card)
  local latest, at = read('latest:' .. item.card), call('ZSCORE', 'open:' .. item.card, args.id)
  local waiting = at and not (latest and latest.stands and item.at <= latest.at + args.covers) or false
  if waiting then call('HSET', 'item:' .. args.id, 'viewer', args.viewer) end
  return cjson.encode({
    summary = item.summary, post = post_of(item), waiting = waiting,
    retry = item.record ~= nil and item.viewer == args.viewer,
    verdict = call('HGET', 'verdict:' .. args.id, 'record') or nil, latest = latest and latest.record or nil,
  })
end

function operations.sign_out()
  call('SET', 'signed-out:' .. args.session, 1, 'EX', args.seconds)
end

-- A full Redis refuses a script at its first write that takes memory, unless another write came before.
-- Only new posts are refused, so that verdicts and deletions still count.
if not args.adds_posts then call('DEL', 'nothing') end
return operations[ARGV[1]]()
