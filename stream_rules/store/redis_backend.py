"""The store's primitives on Redis.

Keys start with `stream-rules:{SHOP}:`, braces included, and go on with:

    NAME                        a hash, as it is
    NAME#index                  a log's order: a sorted set of "POSITION:TOKEN", by position
    NAME#blocks                 a log's data: a hash from "POSITION:TOKEN" to the block
    #receipts, #older-receipts  hashes from a recent write's token to its result
    #last-write                 the token of the last write, by which changes are noticed
    #removal                    a token that is renewed whenever the shop is removed
"""

import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import msgspec

from stream_rules.store.backend import (
    COMMON,
    REMEMBERED_WRITES,
    START,
    Block,
    Conflict,
    Cursor,
    HistoryChanged,
    ShopRemoved,
    Write,
)
from stream_rules.store.redis_connections import RedisConnections

_LAST_WRITE, _REMOVAL = "#last-write", "#removal"
_ARGUMENTS_PER_COMMAND = 4000  # Lua unpacks fewer than 8,000 values

# Redis undoes nothing when a script fails, so whatever can fail comes before the first change.
# The shebang makes a full, read-only or misconfigured Redis refuse the script before it starts.
# A repeat sets its receipt again, as WAIT waits only for what its own connection wrote.
#
# KEYS     the receipts, the older receipts, the last write, the removal,
#          then every key that the plan names by its number
# ARGV[1]  the plan, as JSON: see _Plan. A log's data is the key after its index
# ARGV[2:] the blocks, which the plan names by their number
# Returns  the appended blocks' positions as one text, nil if a guard does not hold,
#          or 0 if the shop has been removed
_WRITE = """#!lua
local call, plan = redis.call, cjson.decode(ARGV[1])
local removal = call('GET', KEYS[4])
if removal and removal ~= plan.removal then return 0 end
local receipt = call('HGET', KEYS[1], plan.token) or call('HGET', KEYS[2], plan.token)
if receipt then
  call('HSET', KEYS[1], plan.token, receipt)
  return receipt
end

local function head(log) return call('ZRANGE', KEYS[log], -1, -1)[1] or '0:' end
local function put(log, position, token, block)
  local id = position .. ':' .. token
  call('ZADD', KEYS[log], position, id)
  call('HSET', KEYS[log + 1], id, ARGV[block])
end

for key, kind in ipairs(plan.kinds) do
  local found = call('TYPE', KEYS[key]).ok
  if found ~= kind and found ~= 'none' then
    return redis.error_reply('WRONGTYPE ' .. KEYS[key] .. ' is not a ' .. kind)
  end
end
for _, guard in ipairs(plan.fields) do
  if call('HGET', KEYS[guard.key], guard.field) ~= guard.value then return false end
end
for _, guard in ipairs(plan.heads) do
  if head(guard.log) ~= guard.id then return false end
end
for _, guard in ipairs(plan.blocks) do
  if not call('ZSCORE', KEYS[guard.log], guard.id) then return false end
end
for _, counter in ipairs(plan.counters) do
  local value = call('HGET', KEYS[counter.key], counter.field) or '0'
  if value ~= '0' and not string.match(value, '^-?[1-9]%d*$') then
    return redis.error_reply('ERR ' .. counter.field .. ' is not an integer')
  end
end

for _, command in ipairs(plan.commands) do
  call(command.name, KEYS[command.key], unpack(command.arguments))
end
for _, new in ipairs(plan.replacements) do
  for _, id in ipairs(call('ZRANGEBYSCORE', KEYS[new.log], new.first, new.last)) do
    call('HDEL', KEYS[new.log + 1], id)
  end
  call('ZREMRANGEBYSCORE', KEYS[new.log], new.first, new.last)
  put(new.log, new.last, new.token, new.block)
end
local positions = {}
for i, new in ipairs(plan.appends) do
  positions[i] = string.format('%d', string.match(head(new.log), '^%d+') + 1)
  put(new.log, positions[i], plan.token, new.block)
end

receipt = table.concat(positions, ' ')
if call('HLEN', KEYS[1]) >= plan.remembered then call('RENAME', KEYS[1], KEYS[2]) end
call('HSET', KEYS[1], plan.token, receipt)
call('SET', KEYS[3], plan.token)
return receipt
"""

# KEYS     the removal, then the keys to delete
# ARGV     the removal's new token
_REMOVE = """#!lua flags=allow-oom
for key = 2, #KEYS do redis.call('UNLINK', KEYS[key]) end
return redis.call('SET', KEYS[1], ARGV[1])
"""

# KEYS     a log's index and data
# ARGV     the id of the block to read after ("0:" for the start), the most bytes to return
# Returns  ids and blocks in turn, or nil if the log has no such block
_READ = """#!lua flags=no-writes
local rank = ARGV[1] == '0:' and -1 or redis.call('ZRANK', KEYS[1], ARGV[1])
if not rank then return false end
local found, room = {}, tonumber(ARGV[2])
repeat
  local ids = redis.call('ZRANGE', KEYS[1], rank + 1, rank + 256)
  for _, id in ipairs(ids) do
    room = room - redis.call('HSTRLEN', KEYS[2], id)
    if room < 0 and #found > 0 then return found end
    found[#found + 1] = id
    found[#found + 1] = redis.call('HGET', KEYS[2], id)
  end
  rank = rank + 256
until #ids < 256
return found
"""

# KEYS     a log's index and data
# ARGV     the position to read below, the most blocks to return
# Returns  ids and blocks in turn, the last block first
_READ_BACK = """#!lua flags=no-writes
local found = {}
local ids = redis.call('ZREVRANGEBYSCORE', KEYS[1], '(' .. ARGV[1], 0, 'LIMIT', 0, ARGV[2])
for i, id in ipairs(ids) do
  found[2 * i - 1] = id
  found[2 * i] = redis.call('HGET', KEYS[2], id)
end
return found
"""

# KEYS     a log's index and data
# Returns  ids and lengths in turn
_BLOCK_SIZES = """#!lua flags=no-writes
local found = {}
for i, id in ipairs(redis.call('ZRANGE', KEYS[1], 0, -1)) do
  found[2 * i - 1] = id
  found[2 * i] = redis.call('HSTRLEN', KEYS[2], id)
end
return found
"""

# KEYS     a hash, then the index of each log
# Returns  the hash's fields and values in turn, as one list, then each log's last id
_HEADS_AND_FIELDS = """#!lua flags=no-writes
local found = {redis.call('HGETALL', KEYS[1])}
for key = 2, #KEYS do found[key] = redis.call('ZRANGE', KEYS[key], -1, -1)[1] or '0:' end
return found
"""


class RedisStore:
    def __init__(self, connections: RedisConnections) -> None:
        self.description = connections.description
        self.connections = connections
        self.common = RedisBackend(self, COMMON, "")

    def open(self, shop: str) -> "RedisBackend":
        return RedisBackend(self, shop, self.last_removal(shop))

    def last_removal(self, shop: str) -> str:
        with self.connections.reaching() as client:
            return str((client.get(_prefix(shop) + _REMOVAL) or b"").decode())

    def shops(self, having: str) -> list[str]:
        keys = self.keys(_prefix("*") + having)
        return sorted({key.partition("{")[2].partition("}")[0] for key in keys} - {COMMON})

    def keys(self, pattern: str) -> set[str]:
        with self.connections.reaching() as client:
            return {key.decode() for key in client.scan_iter(match=pattern, count=5000)}

    def remove(self, shop: str) -> None:
        removal = _prefix(shop) + _REMOVAL

        def delete(keys: Collection[str]) -> None:
            self.connections.write(_REMOVE, [removal, *keys], [secrets.token_hex(8).encode()])

        delete([])  # stops the writers, so that the search below finds every key
        delete(self.keys(_prefix(shop) + "*"))

    def scrub(self) -> None:
        """Redis's files are the operator's: they keep old values until Redis writes them anew."""

    def changes(self, shops: Collection[str], mark: Any) -> tuple[set[str], Any]:
        tokens = self.connections.values([_prefix(shop) + _LAST_WRITE for shop in shops])
        found, known = dict(zip(shops, tokens, strict=True)), mark or {}
        return {shop for shop, _ in found.items() - known.items()}, found

    def close(self) -> None:
        self.connections.close()


class RedisBackend:
    def __init__(self, store: RedisStore, shop: str, removal: str) -> None:
        self.store, self.shop, self.description = store, shop, store.description
        self._connections, self._prefix, self._removal = store.connections, _prefix(shop), removal

    def write(self, write: Write) -> dict[str, Cursor]:
        plan = _Plan(write, self._removal)
        keys = [self._prefix + name for name in plan.keys]
        receipt = self._connections.write(_WRITE, keys, plan.arguments)
        if receipt == 0:
            raise ShopRemoved(self.shop)
        if receipt is None:
            raise Conflict("the store was changed by another writer")
        return write.cursors(receipt)

    def read(self, log: str, after: Cursor, max_bytes: int = 64 << 20) -> list[Block]:
        found = self._run(_READ, log, after.id, max_bytes)
        if found is None:
            raise HistoryChanged(f"the log {log} no longer has block {after.position}")
        return _blocks(found)

    def read_back(self, log: str, before: int, most: int) -> list[Block]:
        return _blocks(self._run(_READ_BACK, log, before, most))

    def head(self, log: str) -> Cursor:
        with self._connections.reaching() as client:
            last = client.zrange(self._log_keys(log)[0], -1, -1)
        return _cursor(last[0]) if last else START

    def heads_and_fields(
        self, logs: Sequence[str], name: str
    ) -> tuple[list[Cursor], dict[str, str]]:
        keys = [self._prefix + name, *(self._log_keys(log)[0] for log in logs)]
        with self._connections.reaching() as client:
            found, *heads = client.eval(_HEADS_AND_FIELDS, len(keys), *keys)
        texts = list(map(bytes.decode, found))
        return list(map(_cursor, heads)), dict(zip(texts[::2], texts[1::2], strict=True))

    def block_sizes(self, log: str) -> list[tuple[Cursor, int]]:
        found = self._run(_BLOCK_SIZES, log)
        return list(zip(map(_cursor, found[::2]), found[1::2], strict=True))

    def fields(self, name: str, only: Sequence[str] | None = None) -> dict[str, str]:
        key = self._prefix + name
        with self._connections.reaching() as client:
            if only is None:
                found = client.hgetall(key)
                return {field.decode(): value.decode() for field, value in found.items()}
            values = client.hmget(key, list(only)) if only else []
        pairs = zip(only, values, strict=True)
        return {field: value.decode() for field, value in pairs if value is not None}

    def names(self) -> tuple[list[str], list[str]]:
        names = [key.removeprefix(self._prefix) for key in self.store.keys(self._prefix + "*")]
        logs = [name.removesuffix("#index") for name in names if name.endswith("#index")]
        return sorted(logs), sorted(name for name in names if "#" not in name)

    def is_removed(self) -> bool:
        return self.store.last_removal(self.shop) not in ("", self._removal)

    def close(self) -> None:
        self.store.close()

    def _run(self, script: str, log: str, *arguments: str | int) -> Any:
        with self._connections.reaching() as client:
            return client.eval(script, 2, *self._log_keys(log), *arguments)

    def _log_keys(self, log: str) -> list[str]:
        return [self._prefix + name for name in _log_names(log)]


class _Plan:
    """A write as the keys and arguments of the script, which counts both from 1."""

    def __init__(self, write: Write, removal: str) -> None:
        self.keys = ["#receipts", "#older-receipts", _LAST_WRITE, _REMOVAL]
        self.arguments = [b""]
        self._kinds = ["hash", "hash", "string", "string"]
        plan = {
            "token": write.token,
            "removal": removal,
            "remembered": REMEMBERED_WRITES,
            "kinds": self._kinds,
            "fields": [
                {"key": self._key(name), "field": field, "value": False if value is None else value}
                for (name, field), value in write.expect_fields.items()
            ],
            "heads": [self._guard(*guard) for guard in write.expect_heads.items()],
            "blocks": [self._guard(*guard) for guard in write.required_blocks()],
            "counters": [
                {"key": self._key(name), "field": field} for name, field in write.increments
            ],
            "commands": [
                {"name": command, "key": self._key(name), "arguments": arguments}
                for command, name, arguments in _hash_commands(write)
            ],
            "replacements": [
                self._block(new.log, new.data)
                | {"first": str(new.first), "last": str(new.last.position), "token": new.last.token}
                for new in write.replacements
            ],
            "appends": [self._block(log, data) for log, data in write.appends.items()],
        }
        self.arguments[0] = msgspec.json.encode(plan)

    def _key(self, name: str, kind: str = "hash") -> int:
        if name not in self.keys:
            self.keys.append(name)
            self._kinds.append(kind)
        return self.keys.index(name) + 1

    def _log(self, log: str) -> int:
        index, blocks = _log_names(log)
        number = self._key(index, "zset")
        self._key(blocks)
        return number

    def _guard(self, log: str, cursor: Cursor) -> dict[str, object]:
        return {"log": self._log(log), "id": cursor.id}

    def _block(self, log: str, data: bytes) -> dict[str, object]:
        self.arguments.append(data)
        return {"log": self._log(log), "block": len(self.arguments)}


def _hash_commands(write: Write) -> Iterator[tuple[str, str, list[Any]]]:
    for name in write.clear:
        yield "UNLINK", name, []
    for name, fields in write.fields.items():
        for command, arguments in _field_commands(fields):
            for start in range(0, len(arguments), _ARGUMENTS_PER_COMMAND):
                yield command, name, arguments[start : start + _ARGUMENTS_PER_COMMAND]
    for (name, field), amount in write.increments.items():
        yield "HINCRBY", name, [field, str(amount)]


def _field_commands(fields: Mapping[str, str | None]) -> list[tuple[str, list[Any]]]:
    deleted = [field for field, value in fields.items() if value is None]
    kept = [pair for pair in fields.items() if pair[1] is not None] if deleted else fields.items()
    return [("HDEL", deleted), ("HSET", list(chain.from_iterable(kept)))]


def _prefix(shop: str) -> str:
    return f"stream-rules:{{{shop}}}:"


def _log_names(log: str) -> tuple[str, str]:
    return f"{log}#index", f"{log}#blocks"


def _cursor(block_id: bytes) -> Cursor:
    return Cursor.of_id(block_id.decode())


def _blocks(ids_and_data: list[bytes]) -> list[Block]:
    return list(map(Block, map(_cursor, ids_and_data[::2]), ids_and_data[1::2]))
