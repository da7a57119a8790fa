-- `postings.apply`, inside Redis. Its structures are arrays, in the order of their fields there.
-- KEYS: the writer's last posting, the books, then each `once`. ARGV: the posting, two durations.
local writer, number, now, books, settle, reserve, look = unpack(cjson.decode(ARGV[1]))
local seconds_to_report, kept_seconds = tonumber(ARGV[2]), ARGV[3]
local BORN, VERSION, TOTAL, LOST, REPAIRS, OPENS_AT = 1, 2, 3, 4, 5, 6
local SPENT, OPEN, OPEN_UNTIL = 1, 2, 3
local heads, balances, changed = {}, {}, {}

-- A book is a hash: its head under "#", and each account under "=" and its name.
local function stored(place, field, default)
  local text = redis.call("HGET", KEYS[place + 2], field)
  return text and cjson.decode(text) or default
end

local function balance(place, name)
  balances[place][name] = balances[place][name] or stored(place, "=" .. name, { 0, 0, 0 })
  return balances[place][name]
end

local function change(place, name, spent, opened)
  local head, account = heads[place], balance(place, name)
  local open = now < account[OPEN_UNTIL] and account[OPEN] or 0
  head[VERSION], head[TOTAL] = head[VERSION] + 1, head[TOTAL] + spent
  account[SPENT], account[OPEN] = account[SPENT] + spent, math.max(open + opened, 0)
  changed[place] = changed[place] or {}
  changed[place][name] = account
end

local function repair(head, seen)
  local is_same = head[BORN] == seen[BORN]
  if seen[BORN] == "" or (is_same and head[VERSION] >= seen[VERSION]) then return false end
  head[LOST] = math.max(head[LOST], seen[TOTAL] + seen[LOST] - (is_same and head[TOTAL] or 0))
  head[VERSION] = is_same and seen[VERSION] or head[VERSION] + 1
  head[REPAIRS] = math.max(head[REPAIRS], seen[REPAIRS]) + 1
  head[OPENS_AT] = now + seconds_to_report
  return true
end

local function grants(amount, open_until, accounts)
  for _, one in ipairs(accounts) do
    local head = heads[one[1]]
    if now < head[OPENS_AT] or balance(one[1], one[2])[SPENT] + head[LOST] + amount > one[3] then
      return false
    end
  end
  for _, one in ipairs(accounts) do
    change(one[1], one[2], amount, amount)
    local account = balance(one[1], one[2])
    account[OPEN_UNTIL] = math.max(account[OPEN_UNTIL], open_until)
  end
  return true
end

for index, book in ipairs(books) do
  local place = index - 1
  local head = stored(place, "#", false)
  heads[place] = head or { string.format("%s-%d", writer, number), 0, 0, 0, 0, 0 }
  balances[place] = {}
  if repair(heads[place], book[3]) or not head then changed[place] = {} end
end

local last = cjson.decode(redis.call("GET", KEYS[1]) or '[0, ""]')
if number > last[1] and #settle + #reserve > 0 then
  local once_at, granted = 1 + #books, {}
  for _, one in ipairs(settle) do
    local reserved, spent, accounts, once = unpack(one)
    once_at = once_at + (once == "" and 0 or 1)
    if once == "" or redis.call("SET", KEYS[once_at], "", "NX", "EX", kept_seconds) then
      for _, account in ipairs(accounts) do
        local head = heads[account[1]]
        if account[3] == string.format("%s/%d", head[BORN], head[REPAIRS]) then
          change(account[1], account[2], spent - reserved, -reserved)
        end
      end
    end
  end
  for index, one in ipairs(reserve) do granted[index] = grants(unpack(one)) and "1" or "0" end
  last = { number, table.concat(granted) }
  redis.call("SET", KEYS[1], cjson.encode(last), "EX", kept_seconds)
end

-- Not with cjson, which keeps only 14 digits.
local function head_text(head) return string.format('["%s",%.0f,%.0f,%.0f,%.0f,%.0f]', unpack(head)) end
local function balance_text(account) return string.format("[%.0f,%.0f,%.0f]", unpack(account)) end

for place, accounts in pairs(changed) do
  local key = KEYS[place + 2]
  redis.call("HSET", key, "#", head_text(heads[place]))
  for name, account in pairs(accounts) do redis.call("HSET", key, "=" .. name, balance_text(account)) end
  redis.call("EXPIRE", key, math.max(books[place + 1][2] - now, 1))
end

local head_texts, balance_texts = {}, {}
for index = 1, #books do head_texts[index] = head_text(heads[index - 1]) end
for index, one in ipairs(look) do balance_texts[index] = balance_text(balance(one[1], one[2])) end
return '["' .. (number > last[1] and "" or last[2]) .. '",[' .. table.concat(head_texts, ",") .. "],["
  .. table.concat(balance_texts, ",") .. "]]"
