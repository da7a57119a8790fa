# Release 0.1.0, recorded at 5f7d0e4. Never edit.
settings:
  catalog.path: {value: PROJECT/intents}
  catalog.recursive: {value: true}
  catalog.debounce: {value: 0.5}
  catalog.strict: {value: false}
  providers.default.kind: {value: openai}
  providers.default.base_url: {value: 'http://127.0.0.1:8000/v1'}
  providers.default.api_key_env: {value: SHOP_MODEL_KEY}
  providers.default.model: {value: m}
  providers.default.params.temperature: {value: 0}
  providers.default.structured_output: {value: json}
  providers.default.schema_dialect: {value: vllm}
  providers.default.output_tokens_field: {value: max_tokens}
  providers.default.api_key_header: {value: api-key}
  providers.default.headers.x-team: {value: orders}
  providers.default.prompt_cache: {value: true}
  providers.default.ca_file: {value: PROJECT/secrets/ca.pem}
  providers.default.proxy: {value: 'http://127.0.0.1:3128'}
  providers.default.max_concurrency: {value: 8}
  providers.default.rate.requests_per_minute: {value: 600.0}
  providers.default.rate.tokens_per_minute: {value: 90000.0}
  providers.default.request_timeout: {value: 120.0}
  providers.default.max_wait: {value: 7200.0}
  providers.default.fallback.provider: {value: second}
  providers.default.fallback.model: {value: m}
  providers.default.prices.m.input: {value: 1.0}
  providers.default.prices.m.output: {value: 2.0}
  providers.default.prices.m.cache_read: {value: 0.1}
  providers.default.prices.m.cache_write: {value: 1.25}
  providers.default.prices.next.input: {value: 1.0}
  providers.default.prices.next.output: {value: 2.0}
  providers.default.prices.careful.input: {value: 3.0}
  providers.default.prices.careful.output: {value: 15.0}
  providers.second.kind: {value: anthropic}
  providers.second.base_url: {value: 'http://127.0.0.1:8001'}
  providers.second.api_key_file: {value: PROJECT/secrets/key}
  providers.second.structured_output: {value: native}
  providers.second.prompt_cache: {value: false}
  providers.second.max_concurrency: {value: 1024}
  providers.second.request_timeout: {value: 300.0}
  providers.second.max_wait: {value: 3600.0}
  providers.second.prices.m.input: {value: 1.0}
  providers.second.prices.m.output: {value: 2.0}
  providers.small.kind: {value: local}
  providers.small.model: {value: models/small}
  providers.small.structured_output: {value: native}
  providers.small.prompt_cache: {value: true}
  providers.small.max_concurrency: {value: 1024}
  providers.small.request_timeout: {value: 300.0}
  providers.small.max_wait: {value: 3600.0}
  providers.script.kind: {value: scripted}
  providers.script.structured_output: {value: native}
  providers.script.prompt_cache: {value: true}
  providers.script.max_concurrency: {value: 1024}
  providers.script.request_timeout: {value: 300.0}
  providers.script.max_wait: {value: 3600.0}
  providers.script.options.replies[0]: {value: ok}
  providers.script.options.when.refund[0]: {value: billing}
  providers.script.options.delay: {value: 10ms}
  limits.attempts: {value: 3}
  limits.model_calls: {value: 9}
  limits.output_tokens: {value: 512}
  limits.timeout: {value: 60.0}
  kafka.bootstrap_servers: {value: '127.0.0.1:9092,127.0.0.1:9093'}
  kafka.group_id: {value: shop}
  kafka.delivery: {value: exactly_once}
  kafka.session_timeout: {value: 45.0}
  kafka.request_timeout: {value: 20.0}
  kafka.commit_interval: {value: 0.05}
  kafka.max_checkpoint_size: {value: 2048}
  kafka.security.protocol: {value: SASL_SSL}
  kafka.security.mechanism: {value: OAUTHBEARER}
  kafka.security.ca_file: {value: PROJECT/secrets/ca.pem}
  kafka.security.cert_file: {value: PROJECT/secrets/worker.pem}
  kafka.security.key_file: {value: PROJECT/secrets/worker.key}
  kafka.security.key_password_env: {value: SHOP_KEY_PASSWORD}
  kafka.security.oauth.token_url: {value: 'https://127.0.0.1:8443/token'}
  kafka.security.oauth.client_id: {value: shop}
  kafka.security.oauth.client_secret_file: {value: PROJECT/secrets/client}
  kafka.security.oauth.client_auth: {value: post}
  kafka.security.oauth.scope: {value: kafka}
  kafka.security.oauth.audience: {value: brokers}
  kafka.security.oauth.ca_file: {value: PROJECT/secrets/ca.pem}
  kafka.security.oauth.extensions.cluster: {value: one}
  routes.orders.requests: {value: orders.requests}
  routes.orders.results: {value: orders.results}
  routes.orders.failures: {value: orders.failures}
  routes.orders.audit: {value: orders.audit}
  routes.orders.shadow: {value: orders.shadow}
  routes.orders.intents[0]: {value: Orders.*}
  routes.orders.ordering: {value: none}
  routes.orders.concurrency: {value: 32}
  routes.orders.max_held: {value: 100}
  routes.orders.max_bytes: {value: 8000000}
  routes.orders.max_request_bytes: {value: 50000}
  routes.orders.start: {value: '2027-01-05T10:00:00Z'}
  routes.orders.forward_headers[0]: {value: traceparent}
  routes.orders.forward_headers[1]: {value: x-shop-*}
  routes.orders.format: {value: request}
  routes.tickets.requests: {value: support.events}
  routes.tickets.results: {value: intents.results}
  routes.tickets.failures: {value: intents.failures}
  routes.tickets.retry: {value: support.retry}
  routes.tickets.group_id: {value: support}
  routes.tickets.intents[0]: {value: '*'}
  routes.tickets.ordering: {value: key}
  routes.tickets.concurrency: {value: 256}
  routes.tickets.max_held: {value: 10000}
  routes.tickets.max_bytes: {value: 67108864}
  routes.tickets.start: {value: latest}
  routes.tickets.forward_headers[0]: {value: traceparent}
  routes.tickets.forward_headers[1]: {value: tracestate}
  routes.tickets.forward_headers[2]: {value: baggage}
  routes.tickets.forward_headers[3]: {value: b3}
  routes.tickets.forward_headers[4]: {value: x-b3-*}
  routes.tickets.forward_headers[5]: {value: uber-trace-id}
  routes.tickets.forward_headers[6]: {value: '*correlation*id'}
  routes.tickets.forward_headers[7]: {value: x-request-id}
  routes.tickets.format: {value: json}
  routes.tickets.intent: {value: Support.Route}
  routes.tickets.when: {value: event.type == 'created'}
  routes.tickets.id: {value: event.ticket_id}
  routes.tickets.input: {value: event.body}
  routes.tickets.context: {value: '{''customer'': key}'}
  max_request_bytes: {value: 200000}
  memory.kind: {value: redis}
  memory.ttl: {value: 604800.0}
  memory.max_bytes: {value: 1000000}
  memory.url: {value: 'redis://127.0.0.1:6379/1'}
  memory.password_env: {value: SHOP_REDIS_PASSWORD}
  memory.timeout: {value: 0.25}
  plugins[0].use: {value: 'tests.release.shop:Shop'}
  plugins[0].settings.region: {value: north}
  plugins[0].secrets.token.env: {value: SHOP_TOKEN}
  plugins[0].secrets.key.file: {value: PROJECT/secrets/shop}
  plugins[0].tool_timeout: {value: 5.0}
  data_dir: {value: PROJECT/data}
  data_sources.Tiers.file: {value: PROJECT/tiers.csv}
  data_sources.Tiers.id: {value: code}
  data_sources.Tiers.label: {value: name}
  data_sources.Tiers.agent_filter: {value: not label.startswith('Exec')}
  agents.data_source_items: {value: true}
  http.host: {value: 127.0.0.1}
  http.port: {value: 9500}
  log.level: {value: warning}
  log.content: {value: true}
  tracing.enabled: {value: false}
  tracing.endpoint: {value: 'http://127.0.0.1:4318'}
  tracing.service_name: {value: shop}
  tracing.sample_ratio: {value: 0.5}
  tracing.content: {value: true}
  shutdown_timeout: {value: 90.0}
fingerprints:
  shapes/integer.intent.yaml: {value: 4f34aad1378686ae}
  shapes/date.intent.yaml: {value: 21ab60d9351f93a5}
  shapes/python.intent.yaml: {value: 672ebdc674bd7a4d}
  order.intent.yaml: {value: 582918027c849825}
  summarize.intent.yml: {value: 5a1f7abf577d1ce9}
  summarize-canary.intent.yaml: {value: 11d5b5390097aa00}
  route.intent.json: {value: e87b962b832b5ec2}
  route-shadow.intent.json: {value: c1b5c276157577a4}
  shapes/source.intent.yaml: {value: ebab6aa5afdf859d}
  shapes/number.intent.yaml: {value: 93a2142bfae11d5c}
  shapes/boolean.intent.yaml: {value: 99a44515d842c7e7}
canary:
- k2
- k6
- k8
- k17
- k20
- k25
- k29
- k30
- k31
- k32
- k34
- k35
- k36
- k37
- k45
memory:
  key: intent-worker:Lines.Read:8af4ccb9d522295c19e6601657e7ad5e89e3ca07042562eebc4aca35865b4b1d
  entry: '{"format":1,"value":{"sku":"A-1192","quantity":4},"intent":{"name":"Lines.Read","version":"1","source":"shapes/python.intent.yaml","fingerprint":"672ebdc674bd7a4d"},"provider":"default","model":"m"}'
results:
- key: dana
  headers:
    b3: '0'
    intent.name: Orders.Read
    intent.version: '2'
    intent.source: order.intent.yaml
    intent.request_id: accepted
    intent.outcome: success
  value: '{"format":1,"id":"accepted","success":true,"value":{"sku":"A-1192","quantity":4},"failure":null,"intent":{"name":"Orders.Read","version":"2","source":"order.intent.yaml","fingerprint":"582918027c849825"},"issues":[{"source":"rule","attempt":1,"code":"small","path":"","severity":"warn","message":"Only 4."}],"attempts":[{"number":1,"passed":true,"provider":"default","model":"m","input_tokens":300,"output_tokens":30,"duration_ms":64,"reply":"Here: {\"value\": {\"sku\": \"A-1192\", \"quantity\": 4}, \"abstain\": null}","repairs":["prose"],"issues":[{"source":"rule","attempt":1,"code":"small","path":"","severity":"warn","message":"Only 4."}],"tools":[{"name":"shop.Count","arguments":{},"ok":true,"summary":"Stock read.","duration_ms":0}]}],"usage":{"model_calls":3,"input_tokens":300,"output_tokens":30,"cost":0.00036},"from_memory":false,"duration_ms":78,"tags":{"team":"orders","region":"NO"},"context":{"cart":7},"origin":{"topic":"GROUP.requests","partition":0,"offset":0}}'
- key: dana
  headers:
    b3: '0'
    intent.name: Support.Route
    intent.version: '1'
    intent.source: route.intent.json
    intent.request_id: agreed
    intent.outcome: success
  value: '{"format":1,"id":"agreed","success":true,"value":"billing","failure":null,"intent":{"name":"Support.Route","version":"1","source":"route.intent.json","fingerprint":"e87b962b832b5ec2"},"issues":[],"attempts":[{"number":1,"passed":true,"provider":"default","model":"m","input_tokens":100,"output_tokens":10,"duration_ms":27,"reply":"{\"value\": \"billing\"}","repairs":[],"issues":[]}],"usage":{"model_calls":1,"input_tokens":100,"output_tokens":10,"cost":0.00012},"from_memory":false,"duration_ms":27,"tags":{},"context":null,"origin":{"topic":"GROUP.requests","partition":0,"offset":2}}'
- key: dana
  headers:
    b3: '0'
    intent.name: Support.Route
    intent.version: '1'
    intent.source: route.intent.json
    intent.request_id: differed
    intent.outcome: success
  value: '{"format":1,"id":"differed","success":true,"value":"sales","failure":null,"intent":{"name":"Support.Route","version":"1","source":"route.intent.json","fingerprint":"e87b962b832b5ec2"},"issues":[],"attempts":[{"number":1,"passed":true,"provider":"default","model":"m","input_tokens":100,"output_tokens":10,"duration_ms":27,"reply":"{\"value\": \"sales\"}","repairs":[],"issues":[]}],"usage":{"model_calls":1,"input_tokens":100,"output_tokens":10,"cost":0.00012},"from_memory":false,"duration_ms":27,"tags":{},"context":null,"origin":{"topic":"GROUP.requests","partition":0,"offset":3}}'
failures:
- key: dana
  headers:
    b3: '0'
    intent.name: Orders.Read
    intent.version: '2'
    intent.source: order.intent.yaml
    intent.request_id: exhausted
    intent.outcome: attempts_exhausted
  value: '{"format":1,"id":"exhausted","success":false,"value":null,"failure":{"reason":"attempts_exhausted","summary":"quantity must come from the input, and 4 is not in it."},"intent":{"name":"Orders.Read","version":"2","source":"order.intent.yaml","fingerprint":"582918027c849825"},"issues":[{"source":"rule","attempt":1,"code":"quantity","path":"/quantity","severity":"error","message":"quantity must come from the input, and 4 is not in it."},{"source":"rule","attempt":1,"code":"small","path":"","severity":"warn","message":"Only 4."},{"source":"rule","attempt":2,"code":"quantity","path":"/quantity","severity":"error","message":"quantity must come from the input, and 4 is not in it."},{"source":"rule","attempt":2,"code":"small","path":"","severity":"warn","message":"Only 4."}],"attempts":[{"number":1,"passed":false,"provider":"default","model":"m","input_tokens":200,"output_tokens":20,"duration_ms":58,"reply":"Here: {\"value\": {\"sku\": \"A-1192\", \"quantity\": 4}, \"abstain\": null}","repairs":["prose"],"issues":[{"source":"rule","attempt":1,"code":"quantity","path":"/quantity","severity":"error","message":"quantity must come from the input, and 4 is not in it."},{"source":"rule","attempt":1,"code":"small","path":"","severity":"warn","message":"Only 4."}],"tools":[{"name":"shop.Count","arguments":{},"ok":true,"summary":"Stock read.","duration_ms":0}]},{"number":2,"passed":false,"provider":"default","model":"next","input_tokens":100,"output_tokens":10,"duration_ms":4,"reply":"Here: {\"value\": {\"sku\": \"A-1192\", \"quantity\": 4}, \"abstain\": null}","repairs":["prose"],"issues":[{"source":"rule","attempt":2,"code":"quantity","path":"/quantity","severity":"error","message":"quantity must come from the input, and 4 is not in it."},{"source":"rule","attempt":2,"code":"small","path":"","severity":"warn","message":"Only 4."}]}],"usage":{"model_calls":3,"input_tokens":300,"output_tokens":30,"cost":0.00036},"from_memory":false,"duration_ms":62,"tags":{"team":"orders","region":"NO"},"context":{"cart":7},"origin":{"topic":"GROUP.requests","partition":0,"offset":1},"request":{"id":"exhausted","intent":"Orders.Read","context":{"cart":7},"input":{"text":"Send some A-1192."}}}'
- key: dana
  headers:
    b3: '0'
    intent.name: ''
    intent.version: ''
    intent.source: ''
    intent.request_id: every-key
    intent.outcome: unknown_intent
  value: '{"format":1,"id":"every-key","success":false,"value":null,"failure":{"reason":"unknown_intent","summary":"Orders.Read has no version ''9''. It has: 2."},"intent":null,"issues":[{"source":"request","attempt":null,"code":"unknown_intent","path":null,"severity":"error","message":"Orders.Read has no version ''9''. It has: 2."}],"attempts":[],"usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost":null},"from_memory":false,"duration_ms":0,"tags":{},"context":{"cart":7},"origin":{"topic":"GROUP.requests","partition":0,"offset":4},"request":{"id":"every-key","intent":"Orders.Read","context":{"cart":7},"input":"x","version":"9","limits":{"attempts":1},"deadline":"2999-01-05T10:00:00Z","attachments":[{"media_type":"image/png","data":"iVBORw0KGgo="}]}}'
- key: dana
  headers:
    b3: '0'
    intent.name: ''
    intent.version: ''
    intent.source: ''
    intent.request_id: GROUP.requests-0-5
    intent.outcome: invalid_request
  value: '{"format":1,"id":"GROUP.requests-0-5","success":false,"value":null,"failure":{"reason":"invalid_request","summary":"The request is not valid JSON: Expecting value at line 1, column 1."},"intent":null,"issues":[{"source":"request","attempt":null,"code":"invalid_request","path":null,"severity":"error","message":"The request is not valid JSON: Expecting value at line 1, column 1."}],"attempts":[],"usage":{"model_calls":0,"input_tokens":0,"output_tokens":0,"cost":null},"from_memory":false,"duration_ms":0,"tags":{},"context":null,"origin":{"topic":"GROUP.requests","partition":0,"offset":5},"request":"not JSON"}'
audit:
- key: dana
  headers:
    b3: '0'
    intent.name: Orders.Read
    intent.version: '2'
    intent.source: order.intent.yaml
    intent.request_id: accepted
    intent.outcome: success
  value: '{"format":1,"request":{"id":"accepted","intent":"Orders.Read","context":{"cart":7},"input":{"text":"Send 4 of A-1192."}},"document":{"format":1,"id":"accepted","success":true,"value":{"sku":"A-1192","quantity":4},"failure":null,"intent":{"name":"Orders.Read","version":"2","source":"order.intent.yaml","fingerprint":"582918027c849825"},"issues":[{"source":"rule","attempt":1,"code":"small","path":"","severity":"warn","message":"Only 4."}],"attempts":[{"number":1,"passed":true,"provider":"default","model":"m","input_tokens":300,"output_tokens":30,"duration_ms":64,"reply":"Here: {\"value\": {\"sku\": \"A-1192\", \"quantity\": 4}, \"abstain\": null}","repairs":["prose"],"issues":[{"source":"rule","attempt":1,"code":"small","path":"","severity":"warn","message":"Only 4."}],"tools":[{"name":"shop.Count","arguments":{},"ok":true,"summary":"Stock read.","duration_ms":0}]}],"usage":{"model_calls":3,"input_tokens":300,"output_tokens":30,"cost":0.00036},"from_memory":false,"duration_ms":78,"tags":{"team":"orders","region":"NO"},"context":{"cart":7},"origin":{"topic":"GROUP.requests","partition":0,"offset":0}}}'
- key: dana
  headers:
    b3: '0'
    intent.name: Orders.Read
    intent.version: '2'
    intent.source: order.intent.yaml
    intent.request_id: exhausted
    intent.outcome: attempts_exhausted
  value: '{"format":1,"request":{"id":"exhausted","intent":"Orders.Read","context":{"cart":7},"input":{"text":"Send some A-1192."}},"document":{"format":1,"id":"exhausted","success":false,"value":null,"failure":{"reason":"attempts_exhausted","summary":"quantity must come from the input, and 4 is not in it."},"intent":{"name":"Orders.Read","version":"2","source":"order.intent.yaml","fingerprint":"582918027c849825"},"issues":[{"source":"rule","attempt":1,"code":"quantity","path":"/quantity","severity":"error","message":"quantity must come from the input, and 4 is not in it."},{"source":"rule","attempt":1,"code":"small","path":"","severity":"warn","message":"Only 4."},{"source":"rule","attempt":2,"code":"quantity","path":"/quantity","severity":"error","message":"quantity must come from the input, and 4 is not in it."},{"source":"rule","attempt":2,"code":"small","path":"","severity":"warn","message":"Only 4."}],"attempts":[{"number":1,"passed":false,"provider":"default","model":"m","input_tokens":200,"output_tokens":20,"duration_ms":58,"reply":"Here: {\"value\": {\"sku\": \"A-1192\", \"quantity\": 4}, \"abstain\": null}","repairs":["prose"],"issues":[{"source":"rule","attempt":1,"code":"quantity","path":"/quantity","severity":"error","message":"quantity must come from the input, and 4 is not in it."},{"source":"rule","attempt":1,"code":"small","path":"","severity":"warn","message":"Only 4."}],"tools":[{"name":"shop.Count","arguments":{},"ok":true,"summary":"Stock read.","duration_ms":0}]},{"number":2,"passed":false,"provider":"default","model":"next","input_tokens":100,"output_tokens":10,"duration_ms":4,"reply":"Here: {\"value\": {\"sku\": \"A-1192\", \"quantity\": 4}, \"abstain\": null}","repairs":["prose"],"issues":[{"source":"rule","attempt":2,"code":"quantity","path":"/quantity","severity":"error","message":"quantity must come from the input, and 4 is not in it."},{"source":"rule","attempt":2,"code":"small","path":"","severity":"warn","message":"Only 4."}]}],"usage":{"model_calls":3,"input_tokens":300,"output_tokens":30,"cost":0.00036},"from_memory":false,"duration_ms":62,"tags":{"team":"orders","region":"NO"},"context":{"cart":7},"origin":{"topic":"GROUP.requests","partition":0,"offset":1},"request":{"id":"exhausted","intent":"Orders.Read","context":{"cart":7},"input":{"text":"Send some A-1192."}}}}'
shadow:
- key: dana
  headers: {}
  value: '{"format":1,"id":"agreed","agreed":true,"origin":{"topic":"GROUP.requests","partition":0,"offset":2},"live":{"intent":{"name":"Support.Route","version":"1","source":"route.intent.json","fingerprint":"e87b962b832b5ec2"},"success":true,"value":"billing","failure":null,"usage":{"model_calls":1,"input_tokens":100,"output_tokens":10,"cost":0.00012}},"shadow":{"intent":{"name":"Support.Route","version":"2","source":"route-shadow.intent.json","fingerprint":"c1b5c276157577a4"},"success":true,"value":"billing","failure":null,"usage":{"model_calls":1,"input_tokens":100,"output_tokens":10,"cost":0.00012}}}'
- key: dana
  headers: {}
  value: '{"format":1,"id":"differed","agreed":false,"origin":{"topic":"GROUP.requests","partition":0,"offset":3},"live":{"intent":{"name":"Support.Route","version":"1","source":"route.intent.json","fingerprint":"e87b962b832b5ec2"},"success":true,"value":"sales","failure":null,"usage":{"model_calls":1,"input_tokens":100,"output_tokens":10,"cost":0.00012}},"shadow":{"intent":{"name":"Support.Route","version":"2","source":"route-shadow.intent.json","fingerprint":"c1b5c276157577a4"},"success":false,"value":null,"failure":{"reason":"rejected","summary":"The answer must come from the input, and \"billing\" is not in it."},"usage":{"model_calls":1,"input_tokens":100,"output_tokens":10,"cost":0.00012}}}'
requests:
- key: dana
  headers:
    b3: '0'
  value: '{"id": "accepted", "intent": "Orders.Read", "context": {"cart": 7}, "input": {"text": "Send 4 of A-1192."}}'
- key: dana
  headers:
    b3: '0'
  value: '{"id": "exhausted", "intent": "Orders.Read", "context": {"cart": 7}, "input": {"text": "Send some A-1192."}}'
- key: dana
  headers:
    b3: '0'
  value: '{"id": "agreed", "intent": "Support.Route", "input": "billing"}'
- key: dana
  headers:
    b3: '0'
  value: '{"id": "differed", "intent": "Support.Route", "input": "sales"}'
- key: dana
  headers:
    b3: '0'
  value: '{"id": "every-key", "intent": "Orders.Read", "context": {"cart": 7}, "input": "x", "version": "9", "limits": {"attempts": 1}, "deadline": "2999-01-05T10:00:00Z", "attachments": [{"media_type": "image/png", "data": "iVBORw0KGgo="}]}'
- key: dana
  headers:
    b3: '0'
  value: not JSON
- key: dana
  headers:
    b3: '0'
    intent.redrive_of: GROUP.requests-0-1
  value: '{"id":"exhausted","intent":"Orders.Read","context":{"cart":7},"input":{"text":"Send some A-1192."}}'
checkpoints:
  plain: {offset: 3, metadata: 'iw1:2NBDRQAD', frontier: 3, unfinished: []}
  stragglers: {offset: 2, metadata: 'iw1:zMbDoAACAgMBjgEBMQ==', frontier: 200, unfinished: [2, 3, 7, 150]}
  deflated: {offset: 0, metadata: 'iw1:7kBQIQFjYKQAAAA=', frontier: 60, unfinished: [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30, 32, 34, 36, 38, 40, 42, 44, 46, 48, 50, 52, 54, 56, 58]}
transactional_ids:
- GROUP:GROUP.requests:0
- GROUP:GROUP.requests:1
- GROUP:GROUP.requests:2
- GROUP:GROUP.requests:3
- GROUP:redrive:GROUP.requests
member:
  assignor: intent-worker
  version: 0
  topics: [GROUP.requests]
  user_data: '{"owned": {"GROUP.requests": [0, 1, 2, 3]}, "generation": 1, "leaving": false}'
