-- What the feed asks of queue.lua, which runs first in the same script.
--
--   lease, held       which console feeds the queue
--   offsets, progress how far it has read; `offsets:deletions`, how far ahead it has looked for deletions

-- The lease changes with every batch, so a Redis that lost any of them no longer matches the feed's.
-- A feed that was slow keeps it, unless another has taken it since `held` ran out.
function operations.feed()
  local free = args.lease == '' and call('EXISTS', 'held') == 0
  if not free and call('GET', 'lease') ~= args.lease then return false end
  call('SET', 'lease', args.next_lease)
  call('SET', 'held', 1, 'PX', args.lease_time)
  for _, waiting in ipairs({'waiting', 'waiting:audit'}) do
    for _, card in ipairs(call('ZRANGEBYSCORE', waiting, '-inf', now - keep, 'LIMIT', 0, batch)) do
      changed_cards[card] = true
    end
  end
  operations.add()
  for partition, offset in pairs(args.offsets) do call('HSET', args.offsets_key, partition, offset) end
  for name, value in pairs(args.progress) do call('HSET', 'progress', name, value) end
  call('HSETNX', 'progress', 'since', now)
  if args.progress.ready and call('EXISTS', 'deferred') == 1 then
    call('SUNIONSTORE', 'pending', prefix .. 'pending', prefix .. 'deferred')
    call('DEL', 'deferred')
  end
  return 1
end

function operations.resign()
  if call('GET', 'lease') == args.lease then call('DEL', 'lease', prefix .. 'held') end
end

function operations.pending()
  local found = {}
  local ready, since = unpack(call('HMGET', 'progress', 'ready', 'since'))
  for _, key in ipairs(call('SRANDMEMBER', 'pending', batch)) do
    local state, name = key:match('(%a+):(.*)')
    local verdict, ids = read((state == 'open' and 'latest:' or 'verdict:') .. name), {}
    -- A copy that an old verdict passed over was probably edited, and a rebuild may not have read that yet.
    if verdict and state == 'open' and not ready and verdict.at < tonumber(since or 0) then
      call('SADD', 'deferred', key)
    elseif verdict and (state == 'judged' or verdict.stands) then
      local bound = state == 'open' and verdict.at + args.covers or '(' .. verdict.at
      ids = call('ZRANGEBYSCORE', key, '-inf', bound, 'LIMIT', 0, batch)
    end
    if #ids == 0 then call('SREM', 'pending', key) end
    for _, id in ipairs(ids) do
      local summary, post = unpack(call('HMGET', 'item:' .. id, 'summary', 'post'))
      if summary then
        found[#found + 1] = {summary, verdict.record, call('HEXISTS', 'post:' .. post, 'removed')}
      else
        call('ZREM', key, id)
      end
    end
    if #found >= batch then break end
  end
  return cjson.encode(found)
end
