# Release 0.1.0, recorded at 5f7d0e4. Never edit.
library:
  worker.Catalog: {is: class}
  worker.Catalog.problems: {required: true}
  worker.Catalog.snapshot: {required: true}
  worker.Catalog.subscribe: {is: function, required: true}
  worker.Catalog.subscribe(callback): {kind: positional or keyword, position: 0, required: true}
  worker.ConfigError: {is: class, bases: [WorkerError, Exception]}
  worker.DefinitionError: {is: class, bases: [WorkerError, ValueError, Exception]}
  worker.DefinitionError(problems): {kind: positional or keyword, position: 0, required: true}
  worker.DefinitionError.problems: {}
  worker.FileCatalog: {is: class}
  worker.FileCatalog(debounce): {kind: keyword-only, default: 0.25}
  worker.FileCatalog(path): {kind: positional or keyword, position: 0, required: true}
  worker.FileCatalog(recursive): {kind: keyword-only, default: true}
  worker.FileCatalog(types): {kind: keyword-only, default: null}
  worker.FileCatalog(validators): {kind: keyword-only, default: null}
  worker.FileCatalog.__aenter__: {}
  worker.FileCatalog.__aexit__: {}
  worker.FileCatalog.describe: {is: function}
  worker.FileCatalog.describe(name): {kind: positional or keyword, position: 0, required: true}
  worker.FileCatalog.describe(version): {kind: positional or keyword, position: 1, default: null}
  worker.FileCatalog.problems: {}
  worker.FileCatalog.reload: {is: function}
  worker.FileCatalog.snapshot: {}
  worker.FileCatalog.subscribe: {is: function}
  worker.FileCatalog.subscribe(callback): {kind: positional or keyword, position: 0, required: true}
  worker.InMemoryCatalog: {is: class}
  worker.InMemoryCatalog(definitions): {kind: positional or keyword, position: 0, default: []}
  worker.InMemoryCatalog(types): {kind: keyword-only, default: null}
  worker.InMemoryCatalog(validators): {kind: keyword-only, default: null}
  worker.InMemoryCatalog.add: {is: function}
  worker.InMemoryCatalog.add(*): {kind: variadic positional}
  worker.InMemoryCatalog.describe: {is: function}
  worker.InMemoryCatalog.describe(name): {kind: positional or keyword, position: 0, required: true}
  worker.InMemoryCatalog.describe(version): {kind: positional or keyword, position: 1, default: null}
  worker.InMemoryCatalog.problems: {}
  worker.InMemoryCatalog.remove: {is: function}
  worker.InMemoryCatalog.remove(name): {kind: positional or keyword, position: 0, required: true}
  worker.InMemoryCatalog.remove(version): {kind: positional or keyword, position: 1, default: null}
  worker.InMemoryCatalog.replace: {is: function}
  worker.InMemoryCatalog.replace(*): {kind: variadic positional}
  worker.InMemoryCatalog.snapshot: {}
  worker.InMemoryCatalog.subscribe: {is: function}
  worker.InMemoryCatalog.subscribe(callback): {kind: positional or keyword, position: 0, required: true}
  worker.InputField: {is: class}
  worker.InputField(default): {kind: positional or keyword, position: 2, required: true}
  worker.InputField(description): {kind: positional or keyword, position: 4, default: ''}
  worker.InputField(name): {kind: positional or keyword, position: 0, required: true}
  worker.InputField(required): {kind: positional or keyword, position: 3, required: true}
  worker.InputField(type): {kind: positional or keyword, position: 1, required: true}
  worker.InputField.default: {}
  worker.InputField.description: {}
  worker.InputField.name: {}
  worker.InputField.required: {}
  worker.InputField.type: {}
  worker.IntentDefinition: {is: class}
  worker.IntentDefinition(abstain): {kind: keyword-only, default: false}
  worker.IntentDefinition(data_sources): {kind: keyword-only, default: []}
  worker.IntentDefinition(description): {kind: keyword-only, default: ''}
  worker.IntentDefinition(enabled): {kind: keyword-only, default: true}
  worker.IntentDefinition(escalate): {kind: keyword-only, default: null}
  worker.IntentDefinition(examples): {kind: keyword-only, default: []}
  worker.IntentDefinition(input): {kind: keyword-only, default: null}
  worker.IntentDefinition(instruction): {kind: keyword-only, required: true}
  worker.IntentDefinition(judge): {kind: keyword-only, default: null}
  worker.IntentDefinition(level): {kind: keyword-only, default: standard}
  worker.IntentDefinition(limits): {kind: keyword-only, default: an object}
  worker.IntentDefinition(mcp_visible): {kind: keyword-only, default: false}
  worker.IntentDefinition(memory): {kind: keyword-only, default: true}
  worker.IntentDefinition(model): {kind: keyword-only, default: null}
  worker.IntentDefinition(name): {kind: keyword-only, required: true}
  worker.IntentDefinition(params): {kind: keyword-only, default: {}}
  worker.IntentDefinition(priority): {kind: keyword-only, default: 0}
  worker.IntentDefinition(prompt): {kind: keyword-only, default: null}
  worker.IntentDefinition(provider): {kind: keyword-only, default: default}
  worker.IntentDefinition(repair): {kind: keyword-only, default: true}
  worker.IntentDefinition(requirements): {kind: keyword-only, default: []}
  worker.IntentDefinition(rollout): {kind: keyword-only, default: null}
  worker.IntentDefinition(rules): {kind: keyword-only, default: []}
  worker.IntentDefinition(shape): {kind: keyword-only, default: an object}
  worker.IntentDefinition(system): {kind: keyword-only, default: ''}
  worker.IntentDefinition(tags): {kind: keyword-only, default: {}}
  worker.IntentDefinition(tools): {kind: keyword-only, default: []}
  worker.IntentDefinition(validators): {kind: keyword-only, default: []}
  worker.IntentDefinition(version): {kind: keyword-only, default: '1'}
  worker.IntentDefinition.abstain: {}
  worker.IntentDefinition.data_sources: {}
  worker.IntentDefinition.description: {}
  worker.IntentDefinition.enabled: {}
  worker.IntentDefinition.escalate: {}
  worker.IntentDefinition.examples: {}
  worker.IntentDefinition.input: {}
  worker.IntentDefinition.instruction: {}
  worker.IntentDefinition.judge: {}
  worker.IntentDefinition.level: {choices: [ephemeral, standard, critical]}
  worker.IntentDefinition.limits: {}
  worker.IntentDefinition.mcp_visible: {}
  worker.IntentDefinition.memory: {}
  worker.IntentDefinition.model: {}
  worker.IntentDefinition.name: {}
  worker.IntentDefinition.params: {}
  worker.IntentDefinition.priority: {}
  worker.IntentDefinition.prompt: {}
  worker.IntentDefinition.provider: {}
  worker.IntentDefinition.repair: {}
  worker.IntentDefinition.requirements: {}
  worker.IntentDefinition.rollout: {}
  worker.IntentDefinition.rules: {}
  worker.IntentDefinition.shape: {}
  worker.IntentDefinition.system: {}
  worker.IntentDefinition.tags: {}
  worker.IntentDefinition.tools: {}
  worker.IntentDefinition.validators: {}
  worker.IntentDefinition.version: {}
  worker.IntentDisabledError: {is: class, bases: [WorkerError, Exception]}
  worker.IntentNotFoundError: {is: class, bases: [WorkerError, LookupError, Exception]}
  worker.IntentNotFoundError(message): {kind: positional or keyword, position: 0, required: true}
  worker.IntentNotFoundError(problems): {kind: positional or keyword, position: 2, default: []}
  worker.IntentNotFoundError(suggestions): {kind: positional or keyword, position: 1, default: []}
  worker.IntentNotFoundError.problems: {}
  worker.IntentNotFoundError.suggestions: {}
  worker.IntentSchema: {is: class}
  worker.IntentSchema(description): {kind: positional or keyword, position: 3, required: true}
  worker.IntentSchema(input_fields): {kind: positional or keyword, position: 4, required: true}
  worker.IntentSchema(input_schema): {kind: positional or keyword, position: 5, required: true}
  worker.IntentSchema(level): {kind: positional or keyword, position: 2, required: true}
  worker.IntentSchema(name): {kind: positional or keyword, position: 0, required: true}
  worker.IntentSchema(pipeline): {kind: positional or keyword, position: 7, required: true}
  worker.IntentSchema(priority): {kind: positional or keyword, position: 9, required: true}
  worker.IntentSchema(return_schema): {kind: positional or keyword, position: 6, required: true}
  worker.IntentSchema(timeout): {kind: positional or keyword, position: 8, required: true}
  worker.IntentSchema(version): {kind: positional or keyword, position: 1, required: true}
  worker.IntentSchema.description: {}
  worker.IntentSchema.input_fields: {}
  worker.IntentSchema.input_fields.default: {}
  worker.IntentSchema.input_fields.description: {}
  worker.IntentSchema.input_fields.name: {}
  worker.IntentSchema.input_fields.required: {}
  worker.IntentSchema.input_fields.type: {}
  worker.IntentSchema.input_schema: {}
  worker.IntentSchema.level: {}
  worker.IntentSchema.name: {}
  worker.IntentSchema.pipeline: {}
  worker.IntentSchema.priority: {}
  worker.IntentSchema.return_schema: {}
  worker.IntentSchema.timeout: {}
  worker.IntentSchema.version: {}
  worker.Issue: {is: class}
  worker.Issue(attempt): {kind: keyword-only, default: null}
  worker.Issue(code): {kind: keyword-only, required: true}
  worker.Issue(message): {kind: keyword-only, required: true}
  worker.Issue(path): {kind: keyword-only, default: null}
  worker.Issue(severity): {kind: keyword-only, default: error}
  worker.Issue(source): {kind: keyword-only, required: true}
  worker.Issue.attempt: {}
  worker.Issue.code: {}
  worker.Issue.message: {}
  worker.Issue.path: {}
  worker.Issue.severity: {choices: [error, warn]}
  worker.Issue.source: {choices: [request, provider, reply, shape, rule, validator, judge, guardrail]}
  worker.Limits: {is: class}
  worker.Limits(attempts): {kind: keyword-only, default: null}
  worker.Limits(cost): {kind: keyword-only, default: null}
  worker.Limits(model_calls): {kind: keyword-only, default: null}
  worker.Limits(output_tokens): {kind: keyword-only, default: null}
  worker.Limits(timeout): {kind: keyword-only, default: null}
  worker.Limits.attempts: {}
  worker.Limits.cost: {}
  worker.Limits.model_calls: {}
  worker.Limits.output_tokens: {}
  worker.Limits.timeout: {}
  worker.NoAmbientRuntimeError: {is: class, bases: [WorkerError, RuntimeError, Exception]}
  worker.Problem: {is: class}
  worker.Problem(line): {kind: positional or keyword, position: 1, required: true}
  worker.Problem(message): {kind: positional or keyword, position: 2, required: true}
  worker.Problem(name): {kind: positional or keyword, position: 3, default: null}
  worker.Problem(source): {kind: positional or keyword, position: 0, required: true}
  worker.Problem.line: {}
  worker.Problem.message: {}
  worker.Problem.name: {}
  worker.Problem.source: {}
  worker.Result: {is: class}
  worker.Result(attempts): {kind: keyword-only, default: []}
  worker.Result(context): {kind: keyword-only, default: null}
  worker.Result(duration_ms): {kind: keyword-only, default: 0}
  worker.Result(failure): {kind: keyword-only, default: null}
  worker.Result(format): {kind: keyword-only, default: 1}
  worker.Result(from_memory): {kind: keyword-only, default: false}
  worker.Result(id): {kind: keyword-only, required: true}
  worker.Result(intent): {kind: keyword-only, default: null}
  worker.Result(issues): {kind: keyword-only, default: []}
  worker.Result(origin): {kind: keyword-only, default: null}
  worker.Result(request): {kind: keyword-only, default: an object}
  worker.Result(success): {kind: keyword-only, required: true}
  worker.Result(tags): {kind: keyword-only, default: {}}
  worker.Result(usage): {kind: keyword-only, default: an object}
  worker.Result(value): {kind: keyword-only, default: null}
  worker.Result.attempts: {}
  worker.Result.attempts.duration_ms: {}
  worker.Result.attempts.input_tokens: {}
  worker.Result.attempts.issues: {}
  worker.Result.attempts.model: {}
  worker.Result.attempts.number: {}
  worker.Result.attempts.output_tokens: {}
  worker.Result.attempts.passed: {}
  worker.Result.attempts.provider: {}
  worker.Result.attempts.repairs: {}
  worker.Result.attempts.reply: {}
  worker.Result.attempts.tools: {}
  worker.Result.attempts.tools.arguments: {}
  worker.Result.attempts.tools.duration_ms: {}
  worker.Result.attempts.tools.name: {}
  worker.Result.attempts.tools.ok: {}
  worker.Result.attempts.tools.summary: {}
  worker.Result.context: {}
  worker.Result.duration_ms: {}
  worker.Result.failure: {}
  worker.Result.failure.reason: {choices: [invalid_request, unknown_intent, disabled, not_allowed, expired, attempts_exhausted, model_calls_exhausted, timeout, cost_exhausted, refused, abstained, rejected, provider_error, too_large, internal_error]}
  worker.Result.failure.summary: {}
  worker.Result.format: {}
  worker.Result.from_memory: {}
  worker.Result.id: {}
  worker.Result.intent: {}
  worker.Result.intent.fingerprint: {}
  worker.Result.intent.name: {}
  worker.Result.intent.source: {}
  worker.Result.intent.version: {}
  worker.Result.issues: {}
  worker.Result.origin: {}
  worker.Result.origin.offset: {}
  worker.Result.origin.partition: {}
  worker.Result.origin.topic: {}
  worker.Result.outcome: {}
  worker.Result.request: {}
  worker.Result.success: {}
  worker.Result.tags: {}
  worker.Result.to_dict: {is: function}
  worker.Result.to_json: {is: function}
  worker.Result.usage: {}
  worker.Result.usage.cost: {}
  worker.Result.usage.input_tokens: {}
  worker.Result.usage.model_calls: {}
  worker.Result.usage.output_tokens: {}
  worker.Result.value: {}
  worker.Runtime: {is: class}
  worker.Runtime(agent_filter): {kind: keyword-only, default: null}
  worker.Runtime(catalog): {kind: keyword-only, default: null}
  worker.Runtime(observers): {kind: keyword-only, default: []}
  worker.Runtime(plugins): {kind: keyword-only, default: []}
  worker.Runtime(providers): {kind: keyword-only, default: null}
  worker.Runtime(settings): {kind: positional or keyword, position: 0, default: null}
  worker.Runtime(transport): {kind: keyword-only, default: null}
  worker.Runtime(types): {kind: keyword-only, default: null}
  worker.Runtime(validators): {kind: keyword-only, default: null}
  worker.Runtime.__aenter__: {}
  worker.Runtime.__aexit__: {}
  worker.Runtime.ambient: {is: function}
  worker.Runtime.catalog: {}
  worker.Runtime.from_config: {is: function}
  worker.Runtime.from_config(**): {kind: variadic keyword}
  worker.Runtime.from_config(path): {kind: positional or keyword, position: 0, default: null}
  worker.Runtime.run: {is: async function}
  worker.Runtime.run(as_type): {kind: keyword-only, default: null}
  worker.Runtime.run(attachments): {kind: keyword-only, default: null}
  worker.Runtime.run(context): {kind: keyword-only, default: null}
  worker.Runtime.run(deadline): {kind: keyword-only, default: null}
  worker.Runtime.run(id): {kind: keyword-only, default: null}
  worker.Runtime.run(input): {kind: positional or keyword, position: 1, required: true}
  worker.Runtime.run(intent): {kind: positional or keyword, position: 0, required: true}
  worker.Runtime.run(key): {kind: keyword-only, default: null}
  worker.Runtime.run(limits): {kind: keyword-only, default: null}
  worker.Runtime.run(version): {kind: keyword-only, default: null}
  worker.Runtime.types: {}
  worker.Runtime.validators: {}
  worker.ShapeMismatchError: {is: class, bases: [WorkerError, TypeError, Exception]}
  worker.Snapshot: {is: class}
  worker.Snapshot.__contains__: {}
  worker.Snapshot.__iter__: {}
  worker.Snapshot.__len__: {}
  worker.Snapshot.describe: {is: function}
  worker.Snapshot.describe(name): {kind: positional or keyword, position: 0, required: true}
  worker.Snapshot.describe(version): {kind: positional or keyword, position: 1, default: null}
  worker.Snapshot.find: {is: function}
  worker.Snapshot.find(may_run): {kind: positional or keyword, position: 2, default: null}
  worker.Snapshot.find(name): {kind: positional or keyword, position: 0, required: true}
  worker.Snapshot.find(version): {kind: positional or keyword, position: 1, default: null}
  worker.Snapshot.problems: {}
  worker.Snapshot.resolve: {is: function}
  worker.Snapshot.resolve(key): {kind: positional or keyword, position: 3, default: null}
  worker.Snapshot.resolve(may_run): {kind: positional or keyword, position: 2, default: null}
  worker.Snapshot.resolve(name): {kind: positional or keyword, position: 0, required: true}
  worker.Snapshot.resolve(version): {kind: positional or keyword, position: 1, default: null}
  worker.Snapshot.versions: {is: function}
  worker.Snapshot.versions(name): {kind: positional or keyword, position: 0, required: true}
  worker.TypeRegistry: {is: class}
  worker.TypeRegistry(types): {kind: positional or keyword, position: 0, default: []}
  worker.TypeRegistry.register: {is: function}
  worker.TypeRegistry.register(alias): {kind: positional or keyword, position: 1, default: null}
  worker.TypeRegistry.register(kind): {kind: positional or keyword, position: 0, required: true}
  worker.TypeRegistry.resolve: {is: function}
  worker.TypeRegistry.resolve(name): {kind: positional or keyword, position: 0, required: true}
  worker.UnknownNameError: {is: class, bases: [WorkerError, LookupError, Exception]}
  worker.ValidatorRegistry: {is: class}
  worker.ValidatorRegistry(validators): {kind: positional or keyword, position: 0, default: null}
  worker.ValidatorRegistry.register: {is: function}
  worker.ValidatorRegistry.register(name): {kind: positional or keyword, position: 0, required: true}
  worker.ValidatorRegistry.register(validator): {kind: positional or keyword, position: 1, required: true}
  worker.ValidatorRegistry.resolve: {is: function}
  worker.ValidatorRegistry.resolve(name): {kind: positional or keyword, position: 0, required: true}
  worker.WorkerError: {is: class, bases: [Exception]}
  worker.export_json_schema: {is: function}
  worker.export_json_schema(include_hidden): {kind: keyword-only, default: false}
  worker.export_json_schema(name): {kind: positional or keyword, position: 0, required: true}
  worker.export_json_schema(source): {kind: positional or keyword, position: 1, default: null}
  worker.export_json_schemas: {is: function}
  worker.export_json_schemas(include_hidden): {kind: keyword-only, default: false}
  worker.export_json_schemas(source): {kind: positional or keyword, position: 0, default: null}
  worker.export_schemas: {is: function}
  worker.export_schemas(include_hidden): {kind: keyword-only, default: false}
  worker.export_schemas(source): {kind: positional or keyword, position: 0, default: null}
  worker.plugin.AgentFilter: {}
  worker.plugin.CONTRACT_VERSION: {choices: ['1.0', '1.1']}
  worker.plugin.Cache: {is: class}
  worker.plugin.Cache.get: {is: function}
  worker.plugin.Cache.get(default): {kind: positional or keyword, position: 1, default: null}
  worker.plugin.Cache.get(key): {kind: positional or keyword, position: 0, required: true}
  worker.plugin.Cache.set: {is: function}
  worker.plugin.Cache.set(key): {kind: positional or keyword, position: 0, required: true}
  worker.plugin.Cache.set(ttl): {kind: positional or keyword, position: 2, default: 300}
  worker.plugin.Cache.set(value): {kind: positional or keyword, position: 1, required: true}
  worker.plugin.Context: {is: class}
  worker.plugin.Context.cache: {}
  worker.plugin.Context.data_dir: {}
  worker.plugin.Context.http: {}
  worker.plugin.Context.logger: {}
  worker.plugin.Context.secrets: {}
  worker.plugin.Context.settings: {}
  worker.plugin.Plugin: {is: class}
  worker.plugin.Plugin.category: {default: ''}
  worker.plugin.Plugin.close: {is: async function}
  worker.plugin.Plugin.contract: {default: '1.0'}
  worker.plugin.Plugin.id: {}
  worker.plugin.Plugin.initialize: {is: async function}
  worker.plugin.Plugin.initialize(context): {kind: positional or keyword, position: 0, required: true}
  worker.plugin.Plugin.invoke: {is: async function}
  worker.plugin.Plugin.invoke(args): {kind: positional or keyword, position: 1, required: true}
  worker.plugin.Plugin.invoke(tool): {kind: positional or keyword, position: 0, required: true}
  worker.plugin.Plugin.manual: {is: function}
  worker.plugin.Plugin.purpose: {default: ''}
  worker.plugin.Plugin.register: {is: function}
  worker.plugin.Plugin.register(registry): {kind: positional or keyword, position: 0, required: true}
  worker.plugin.Plugin.tags: {default: []}
  worker.plugin.Plugin.tools: {is: function}
  worker.plugin.Plugin.version: {default: '0'}
  worker.plugin.Registry: {is: class}
  worker.plugin.Registry.agent_filter: {is: function}
  worker.plugin.Registry.agent_filter(may_read): {kind: positional or keyword, position: 0, required: true}
  worker.plugin.Registry.data_source: {is: function}
  worker.plugin.Registry.data_source(items): {kind: positional or keyword, position: 1, required: true}
  worker.plugin.Registry.data_source(name): {kind: positional or keyword, position: 0, required: true}
  worker.plugin.Registry.data_source(refresh): {kind: positional or keyword, position: 2, default: null}
  worker.plugin.Registry.kafka_token: {is: function}
  worker.plugin.Registry.kafka_token(fetch): {kind: positional or keyword, position: 1, required: true}
  worker.plugin.Registry.kafka_token(name): {kind: positional or keyword, position: 0, required: true}
  worker.plugin.Registry.observer: {is: function}
  worker.plugin.Registry.observer(observe): {kind: positional or keyword, position: 0, required: true}
  worker.plugin.Registry.provider: {is: function}
  worker.plugin.Registry.provider(kind): {kind: positional or keyword, position: 0, required: true}
  worker.plugin.Registry.provider(make): {kind: positional or keyword, position: 1, required: true}
  worker.plugin.Registry.settings: {}
  worker.plugin.Registry.type: {is: function}
  worker.plugin.Registry.type(alias): {kind: positional or keyword, position: 1, default: null}
  worker.plugin.Registry.type(kind): {kind: positional or keyword, position: 0, required: true}
  worker.plugin.Registry.validator: {is: function}
  worker.plugin.Registry.validator(name): {kind: positional or keyword, position: 0, required: true}
  worker.plugin.Registry.validator(validator): {kind: positional or keyword, position: 1, required: true}
  worker.plugin.Secrets: {is: class}
  worker.plugin.Secrets.get: {is: function}
  worker.plugin.Secrets.get(name): {kind: positional or keyword, position: 0, required: true}
  worker.plugin.SourceItems: {}
  worker.plugin.Token: {is: class}
  worker.plugin.Token(expires_in): {kind: positional or keyword, position: 1, required: true}
  worker.plugin.Token(value): {kind: positional or keyword, position: 0, required: true}
  worker.plugin.Token.expires_in: {}
  worker.plugin.Token.value: {}
  worker.plugin.TokenFunction: {}
  worker.plugin.ToolError: {is: class, bases: [Exception]}
  worker.plugin.ToolResult: {is: class}
  worker.plugin.ToolResult(data): {kind: positional or keyword, position: 0, required: true}
  worker.plugin.ToolResult(summary): {kind: positional or keyword, position: 1, default: null}
  worker.plugin.ToolResult.data: {}
  worker.plugin.ToolResult.summary: {}
  worker.plugin.ToolSpec: {is: class}
  worker.plugin.ToolSpec(name): {kind: positional or keyword, position: 0, required: true}
  worker.plugin.ToolSpec(schema): {kind: positional or keyword, position: 2, default: {type: object, properties: {}}}
  worker.plugin.ToolSpec(summary): {kind: positional or keyword, position: 1, required: true}
  worker.plugin.ToolSpec.name: {}
  worker.plugin.ToolSpec.schema: {}
  worker.plugin.ToolSpec.summary: {}
  worker.providers.Attachment: {is: class}
  worker.providers.Attachment(data): {kind: positional or keyword, position: 1, default: null}
  worker.providers.Attachment(media_type): {kind: positional or keyword, position: 0, required: true}
  worker.providers.Attachment(url): {kind: positional or keyword, position: 2, default: null}
  worker.providers.Attachment.data: {}
  worker.providers.Attachment.media_type: {}
  worker.providers.Attachment.url: {}
  worker.providers.Call: {is: class}
  worker.providers.Call(output_tokens): {kind: positional or keyword, position: 2, required: true}
  worker.providers.Call(prefix): {kind: positional or keyword, position: 0, required: true}
  worker.providers.Call(turns): {kind: positional or keyword, position: 1, required: true}
  worker.providers.Call.estimate_input_tokens: {is: function}
  worker.providers.Call.messages: {}
  worker.providers.Call.output_tokens: {}
  worker.providers.Call.prefix: {}
  worker.providers.Call.turns: {}
  worker.providers.Cause: {is: class}
  worker.providers.Cause.BAD_KEY: {value: bad_key}
  worker.providers.Cause.BAD_REQUEST: {value: bad_request}
  worker.providers.Cause.NO_CONNECTION: {value: no_connection}
  worker.providers.Cause.NO_CREDIT: {value: no_credit}
  worker.providers.Cause.RATE_LIMIT: {value: rate_limit}
  worker.providers.Cause.SERVER_ERROR: {value: server_error}
  worker.providers.Cause.TIMEOUT: {value: timeout}
  worker.providers.Cause.UNAVAILABLE: {value: unavailable}
  worker.providers.Cause.UNKNOWN_MODEL: {value: unknown_model}
  worker.providers.Prefix: {is: class}
  worker.providers.Prefix(encoded): {kind: positional or keyword, position: 8, default: {}}
  worker.providers.Prefix(examples): {kind: positional or keyword, position: 2, default: []}
  worker.providers.Prefix(model): {kind: positional or keyword, position: 0, required: true}
  worker.providers.Prefix(name): {kind: positional or keyword, position: 5, default: answer}
  worker.providers.Prefix(params): {kind: positional or keyword, position: 6, default: {}}
  worker.providers.Prefix(schema): {kind: positional or keyword, position: 4, default: null}
  worker.providers.Prefix(system): {kind: positional or keyword, position: 1, required: true}
  worker.providers.Prefix(tools): {kind: positional or keyword, position: 7, default: []}
  worker.providers.Prefix(wants_json): {kind: positional or keyword, position: 3, default: false}
  worker.providers.Prefix.encoded: {}
  worker.providers.Prefix.examples: {}
  worker.providers.Prefix.model: {}
  worker.providers.Prefix.name: {}
  worker.providers.Prefix.params: {}
  worker.providers.Prefix.schema: {}
  worker.providers.Prefix.system: {}
  worker.providers.Prefix.tools: {}
  worker.providers.Prefix.tools.name: {}
  worker.providers.Prefix.tools.schema: {}
  worker.providers.Prefix.tools.summary: {}
  worker.providers.Prefix.wants_json: {}
  worker.providers.Provider: {is: class}
  worker.providers.Provider.close: {is: async function}
  worker.providers.Provider.complete: {is: async function, required: true}
  worker.providers.Provider.complete(call): {kind: positional or keyword, position: 0, required: true}
  worker.providers.Provider.dialect: {default: openai}
  worker.providers.Provider.start: {is: async function}
  worker.providers.ProviderError: {is: class, bases: [Exception]}
  worker.providers.ProviderError(cause): {kind: positional or keyword, position: 0, required: true}
  worker.providers.ProviderError(detail): {kind: positional or keyword, position: 1, default: ''}
  worker.providers.ProviderError(retry_after): {kind: positional or keyword, position: 2, default: null}
  worker.providers.ProviderError.cause: {}
  worker.providers.ProviderError.retry_after: {}
  worker.providers.ProviderSettings: {is: class}
  worker.providers.ProviderSettings(api_key_env): {kind: keyword-only, default: null}
  worker.providers.ProviderSettings(api_key_file): {kind: keyword-only, default: null}
  worker.providers.ProviderSettings(api_key_header): {kind: keyword-only, default: null}
  worker.providers.ProviderSettings(base_url): {kind: keyword-only, default: null}
  worker.providers.ProviderSettings(ca_file): {kind: keyword-only, default: null}
  worker.providers.ProviderSettings(fallback): {kind: keyword-only, default: null}
  worker.providers.ProviderSettings(headers): {kind: keyword-only, default: {}}
  worker.providers.ProviderSettings(kind): {kind: keyword-only, default: openai}
  worker.providers.ProviderSettings(max_concurrency): {kind: keyword-only, default: 1024}
  worker.providers.ProviderSettings(max_wait): {kind: keyword-only, default: 3600.0}
  worker.providers.ProviderSettings(model): {kind: keyword-only, default: null}
  worker.providers.ProviderSettings(options): {kind: keyword-only, default: {}}
  worker.providers.ProviderSettings(output_tokens_field): {kind: keyword-only, default: null}
  worker.providers.ProviderSettings(params): {kind: keyword-only, default: {}}
  worker.providers.ProviderSettings(prices): {kind: keyword-only, default: {}}
  worker.providers.ProviderSettings(prompt_cache): {kind: keyword-only, default: true}
  worker.providers.ProviderSettings(proxy): {kind: keyword-only, default: null}
  worker.providers.ProviderSettings(rate): {kind: keyword-only, default: an object}
  worker.providers.ProviderSettings(request_timeout): {kind: keyword-only, default: 300.0}
  worker.providers.ProviderSettings(schema_dialect): {kind: keyword-only, default: null}
  worker.providers.ProviderSettings(structured_output): {kind: keyword-only, default: native}
  worker.providers.ProviderSettings.api_key_env: {}
  worker.providers.ProviderSettings.api_key_file: {}
  worker.providers.ProviderSettings.api_key_header: {}
  worker.providers.ProviderSettings.base_url: {}
  worker.providers.ProviderSettings.ca_file: {}
  worker.providers.ProviderSettings.fallback: {}
  worker.providers.ProviderSettings.headers: {}
  worker.providers.ProviderSettings.kind: {}
  worker.providers.ProviderSettings.max_concurrency: {}
  worker.providers.ProviderSettings.max_wait: {}
  worker.providers.ProviderSettings.model: {}
  worker.providers.ProviderSettings.options: {}
  worker.providers.ProviderSettings.output_tokens_field: {choices: [max_tokens, max_completion_tokens]}
  worker.providers.ProviderSettings.params: {}
  worker.providers.ProviderSettings.prices: {}
  worker.providers.ProviderSettings.prompt_cache: {}
  worker.providers.ProviderSettings.proxy: {}
  worker.providers.ProviderSettings.rate: {}
  worker.providers.ProviderSettings.request_timeout: {}
  worker.providers.ProviderSettings.schema_dialect: {choices: [openai, anthropic, gemini, vllm]}
  worker.providers.ProviderSettings.structured_output: {choices: [native, json, prompt]}
  worker.providers.Reply: {is: class}
  worker.providers.Reply(cache_read_tokens): {kind: positional or keyword, position: 4, default: 0}
  worker.providers.Reply(cache_write_tokens): {kind: positional or keyword, position: 5, default: 0}
  worker.providers.Reply(finish): {kind: positional or keyword, position: 1, default: stop}
  worker.providers.Reply(has_reasoning): {kind: positional or keyword, position: 6, default: false}
  worker.providers.Reply(input_tokens): {kind: positional or keyword, position: 2, default: null}
  worker.providers.Reply(output_tokens): {kind: positional or keyword, position: 3, default: null}
  worker.providers.Reply(signed): {kind: positional or keyword, position: 8, default: null}
  worker.providers.Reply(text): {kind: positional or keyword, position: 0, default: ''}
  worker.providers.Reply(tool_calls): {kind: positional or keyword, position: 7, default: []}
  worker.providers.Reply.cache_read_tokens: {}
  worker.providers.Reply.cache_write_tokens: {}
  worker.providers.Reply.finish: {choices: [stop, cut_off, refused, discarded]}
  worker.providers.Reply.has_reasoning: {}
  worker.providers.Reply.input_tokens: {}
  worker.providers.Reply.output_tokens: {}
  worker.providers.Reply.signed: {}
  worker.providers.Reply.text: {}
  worker.providers.Reply.tool_calls: {}
  worker.providers.Reply.tool_calls.arguments: {}
  worker.providers.Reply.tool_calls.id: {}
  worker.providers.Reply.tool_calls.name: {}
  worker.providers.ToolCall: {is: class}
  worker.providers.ToolCall(arguments): {kind: positional or keyword, position: 2, required: true}
  worker.providers.ToolCall(id): {kind: positional or keyword, position: 0, required: true}
  worker.providers.ToolCall(name): {kind: positional or keyword, position: 1, required: true}
  worker.providers.ToolCall.arguments: {}
  worker.providers.ToolCall.id: {}
  worker.providers.ToolCall.name: {}
  worker.providers.Turn: {is: class}
  worker.providers.Turn(attachments): {kind: positional or keyword, position: 2, default: []}
  worker.providers.Turn(role): {kind: positional or keyword, position: 0, required: true}
  worker.providers.Turn(signed): {kind: positional or keyword, position: 5, default: null}
  worker.providers.Turn(text): {kind: positional or keyword, position: 1, required: true}
  worker.providers.Turn(tool_calls): {kind: positional or keyword, position: 3, default: []}
  worker.providers.Turn(tool_outputs): {kind: positional or keyword, position: 4, default: []}
  worker.providers.Turn.attachments: {}
  worker.providers.Turn.attachments.data: {}
  worker.providers.Turn.attachments.media_type: {}
  worker.providers.Turn.attachments.url: {}
  worker.providers.Turn.role: {choices: [user, assistant, tool]}
  worker.providers.Turn.signed: {}
  worker.providers.Turn.text: {}
  worker.providers.Turn.tool_calls: {}
  worker.providers.Turn.tool_calls.arguments: {}
  worker.providers.Turn.tool_calls.id: {}
  worker.providers.Turn.tool_calls.name: {}
  worker.providers.Turn.tool_outputs: {}
  worker.providers.Turn.tool_outputs.call_id: {}
  worker.providers.Turn.tool_outputs.is_error: {}
  worker.providers.Turn.tool_outputs.text: {}
  worker.run_intent: {is: async function}
  worker.run_intent(**): {kind: variadic keyword}
  worker.run_intent(input): {kind: positional or keyword, position: 1, required: true}
  worker.run_intent(intent): {kind: positional or keyword, position: 0, required: true}
  worker.runtime.events.Event: {}
  worker.runtime.events.Finished: {is: class}
  worker.runtime.events.Finished(queue_seconds): {kind: positional or keyword, position: 2, default: null}
  worker.runtime.events.Finished(result): {kind: positional or keyword, position: 0, required: true}
  worker.runtime.events.Finished(route): {kind: positional or keyword, position: 1, default: null}
  worker.runtime.events.Finished.queue_seconds: {}
  worker.runtime.events.Finished.result: {}
  worker.runtime.events.Finished.route: {}
  worker.runtime.events.ModelCalled: {is: class}
  worker.runtime.events.ModelCalled(cache_read_tokens): {kind: positional or keyword, position: 9, default: 0}
  worker.runtime.events.ModelCalled(cost): {kind: positional or keyword, position: 8, default: null}
  worker.runtime.events.ModelCalled(input_tokens): {kind: positional or keyword, position: 6, default: null}
  worker.runtime.events.ModelCalled(intent): {kind: positional or keyword, position: 0, required: true}
  worker.runtime.events.ModelCalled(model): {kind: positional or keyword, position: 3, required: true}
  worker.runtime.events.ModelCalled(output_tokens): {kind: positional or keyword, position: 7, default: null}
  worker.runtime.events.ModelCalled(provider): {kind: positional or keyword, position: 2, required: true}
  worker.runtime.events.ModelCalled(request_id): {kind: positional or keyword, position: 1, required: true}
  worker.runtime.events.ModelCalled(seconds): {kind: positional or keyword, position: 5, required: true}
  worker.runtime.events.ModelCalled(status): {kind: positional or keyword, position: 4, required: true}
  worker.runtime.events.ModelCalled.cache_read_tokens: {}
  worker.runtime.events.ModelCalled.cost: {}
  worker.runtime.events.ModelCalled.input_tokens: {}
  worker.runtime.events.ModelCalled.intent: {}
  worker.runtime.events.ModelCalled.intent.fingerprint: {}
  worker.runtime.events.ModelCalled.intent.name: {}
  worker.runtime.events.ModelCalled.intent.source: {}
  worker.runtime.events.ModelCalled.intent.version: {}
  worker.runtime.events.ModelCalled.model: {}
  worker.runtime.events.ModelCalled.output_tokens: {}
  worker.runtime.events.ModelCalled.provider: {}
  worker.runtime.events.ModelCalled.request_id: {}
  worker.runtime.events.ModelCalled.seconds: {}
  worker.runtime.events.ModelCalled.status: {}
  worker.runtime.events.Observer: {}
  worker.runtime.events.Shadowed: {is: class}
  worker.runtime.events.Shadowed(agreed): {kind: positional or keyword, position: 2, required: true}
  worker.runtime.events.Shadowed(key): {kind: positional or keyword, position: 3, default: null}
  worker.runtime.events.Shadowed(live): {kind: positional or keyword, position: 0, required: true}
  worker.runtime.events.Shadowed(shadow): {kind: positional or keyword, position: 1, required: true}
  worker.runtime.events.Shadowed.agreed: {}
  worker.runtime.events.Shadowed.key: {}
  worker.runtime.events.Shadowed.live: {}
  worker.runtime.events.Shadowed.shadow: {}
  worker.runtime.events.Skipped: {is: class}
  worker.runtime.events.Skipped(route): {kind: positional or keyword, position: 0, required: true}
  worker.runtime.events.Skipped.route: {}
  worker.testing.Call: {is: class}
  worker.testing.Call(output_tokens): {kind: positional or keyword, position: 2, required: true}
  worker.testing.Call(prefix): {kind: positional or keyword, position: 0, required: true}
  worker.testing.Call(turns): {kind: positional or keyword, position: 1, required: true}
  worker.testing.Call.estimate_input_tokens: {is: function}
  worker.testing.Call.messages: {}
  worker.testing.Call.output_tokens: {}
  worker.testing.Call.prefix: {}
  worker.testing.Call.turns: {}
  worker.testing.Reply: {is: class}
  worker.testing.Reply(cache_read_tokens): {kind: positional or keyword, position: 4, default: 0}
  worker.testing.Reply(cache_write_tokens): {kind: positional or keyword, position: 5, default: 0}
  worker.testing.Reply(finish): {kind: positional or keyword, position: 1, default: stop}
  worker.testing.Reply(has_reasoning): {kind: positional or keyword, position: 6, default: false}
  worker.testing.Reply(input_tokens): {kind: positional or keyword, position: 2, default: null}
  worker.testing.Reply(output_tokens): {kind: positional or keyword, position: 3, default: null}
  worker.testing.Reply(signed): {kind: positional or keyword, position: 8, default: null}
  worker.testing.Reply(text): {kind: positional or keyword, position: 0, default: ''}
  worker.testing.Reply(tool_calls): {kind: positional or keyword, position: 7, default: []}
  worker.testing.Reply.cache_read_tokens: {}
  worker.testing.Reply.cache_write_tokens: {}
  worker.testing.Reply.finish: {choices: [stop, cut_off, refused, discarded]}
  worker.testing.Reply.has_reasoning: {}
  worker.testing.Reply.input_tokens: {}
  worker.testing.Reply.output_tokens: {}
  worker.testing.Reply.signed: {}
  worker.testing.Reply.text: {}
  worker.testing.Reply.tool_calls: {}
  worker.testing.Reply.tool_calls.arguments: {}
  worker.testing.Reply.tool_calls.id: {}
  worker.testing.Reply.tool_calls.name: {}
  worker.testing.ScriptedProvider: {is: class}
  worker.testing.ScriptedProvider(delay): {kind: keyword-only, default: 0}
  worker.testing.ScriptedProvider(replies): {kind: positional or keyword, position: 0, default: []}
  worker.testing.ScriptedProvider(when): {kind: keyword-only, default: null}
  worker.testing.ScriptedProvider.calls: {}
  worker.testing.ScriptedProvider.close: {is: async function}
  worker.testing.ScriptedProvider.complete: {is: async function}
  worker.testing.ScriptedProvider.complete(call): {kind: positional or keyword, position: 0, required: true}
  worker.testing.ScriptedProvider.dialect: {default: openai}
  worker.testing.ScriptedProvider.start: {is: async function}
  worker.testing.cut_off: {is: function}
  worker.testing.cut_off(text): {kind: positional or keyword, position: 0, required: true}
  worker.testing.delayed: {is: function}
  worker.testing.delayed(seconds): {kind: positional or keyword, position: 0, required: true}
  worker.testing.delayed(step): {kind: positional or keyword, position: 1, required: true}
  worker.testing.error: {is: function}
  worker.testing.error(cause): {kind: positional or keyword, position: 0, default: server_error}
  worker.testing.error(retry_after): {kind: positional or keyword, position: 1, default: null}
  worker.testing.refusal: {is: function}
  worker.testing.refusal(text): {kind: positional or keyword, position: 0, default: I cannot help with that.}
  worker.testing.tool_call: {is: function}
  worker.testing.tool_call(**): {kind: variadic keyword}
  worker.testing.tool_call(name): {kind: positional or keyword, position: 0, required: true}
commands:
  intent-worker: {}
  intent-worker --version: {default: false, takes: no value}
  intent-worker batch: {}
  intent-worker batch --concurrency: {default: 64, takes: one}
  intent-worker batch --config: {default: null, takes: one}
  intent-worker batch -c: {default: null, takes: one}
  intent-worker batch ARGUMENT1: {required: true, takes: one}
  intent-worker check: {}
  intent-worker check --against: {default: null, takes: one}
  intent-worker check --config: {default: null, takes: one}
  intent-worker check --json: {default: false, takes: no value}
  intent-worker check -c: {default: null, takes: one}
  intent-worker demo: {}
  intent-worker demo --config: {default: null, takes: one}
  intent-worker demo --stay: {default: false, takes: no value}
  intent-worker demo -c: {default: null, takes: one}
  intent-worker describe: {}
  intent-worker describe --config: {default: null, takes: one}
  intent-worker describe --json: {default: false, takes: no value}
  intent-worker describe --json-input: {default: false, takes: no value}
  intent-worker describe -c: {default: null, takes: one}
  intent-worker describe ARGUMENT1: {required: true, takes: one}
  intent-worker describe ARGUMENT2: {default: null, takes: one}
  intent-worker eval: {}
  intent-worker eval --cases: {default: null, takes: one}
  intent-worker eval --concurrency: {default: 16, takes: one}
  intent-worker eval --config: {default: null, takes: one}
  intent-worker eval --format: {default: null, takes: one, choices: [table, json, html]}
  intent-worker eval --from-topic: {default: false, takes: no value}
  intent-worker eval --html: {default: null, takes: one}
  intent-worker eval --json: {default: false, takes: no value}
  intent-worker eval --min-accuracy: {default: null, takes: one}
  intent-worker eval --output: {default: null, takes: one}
  intent-worker eval --route: {default: null, takes: one}
  intent-worker eval --sample: {default: 100, takes: one}
  intent-worker eval --window: {default: 10000, takes: one}
  intent-worker eval -c: {default: null, takes: one}
  intent-worker eval -o: {default: null, takes: one}
  intent-worker eval ARGUMENT1: {required: true, takes: many}
  intent-worker export: {}
  intent-worker export --all: {default: false, takes: no value}
  intent-worker export --config: {default: null, takes: one}
  intent-worker export --format: {default: json-schema, takes: one, choices: [json-schema, openapi, asyncapi, mcp]}
  intent-worker export -c: {default: null, takes: one}
  intent-worker init: {}
  intent-worker init --config: {default: null, takes: one}
  intent-worker init -c: {default: null, takes: one}
  intent-worker init ARGUMENT1: {required: true, takes: one}
  intent-worker list: {}
  intent-worker list --config: {default: null, takes: one}
  intent-worker list --json: {default: false, takes: no value}
  intent-worker list -c: {default: null, takes: one}
  intent-worker mcp: {}
  intent-worker mcp --config: {default: null, takes: one}
  intent-worker mcp --host: {default: null, takes: one}
  intent-worker mcp --http: {default: false, takes: no value}
  intent-worker mcp --port: {default: null, takes: one}
  intent-worker mcp --token-env: {default: null, takes: one}
  intent-worker mcp --token-file: {default: null, takes: one}
  intent-worker mcp -c: {default: null, takes: one}
  intent-worker plugins: {}
  intent-worker plugins --config: {default: null, takes: one}
  intent-worker plugins --json: {default: false, takes: no value}
  intent-worker plugins -c: {default: null, takes: one}
  intent-worker plugins ARGUMENT1: {default: null, takes: one}
  intent-worker redrive: {}
  intent-worker redrive --config: {default: null, takes: one}
  intent-worker redrive --drop-deadlines: {default: false, takes: no value}
  intent-worker redrive --dry-run: {default: false, takes: no value}
  intent-worker redrive --intent: {default: null, takes: many}
  intent-worker redrive --json: {default: false, takes: no value}
  intent-worker redrive --no-transactions: {default: false, takes: no value}
  intent-worker redrive --reason: {default: null, takes: many}
  intent-worker redrive --route: {default: null, takes: one}
  intent-worker redrive --send-unsure: {default: false, takes: no value}
  intent-worker redrive --since: {default: null, takes: one}
  intent-worker redrive --to-cases: {default: null, takes: one}
  intent-worker redrive --unpin: {default: false, takes: no value}
  intent-worker redrive --until: {default: null, takes: one}
  intent-worker redrive -c: {default: null, takes: one}
  intent-worker run: {}
  intent-worker run --config: {default: null, takes: one}
  intent-worker run --json: {default: false, takes: no value}
  intent-worker run --json-input: {default: false, takes: no value}
  intent-worker run -c: {default: null, takes: one}
  intent-worker run ARGUMENT1: {required: true, takes: one}
  intent-worker run ARGUMENT2: {required: true, takes: one}
  intent-worker send: {}
  intent-worker send --config: {default: null, takes: one}
  intent-worker send --id: {default: null, takes: one}
  intent-worker send --json: {default: false, takes: no value}
  intent-worker send --json-input: {default: false, takes: no value}
  intent-worker send --key: {default: null, takes: one}
  intent-worker send --route: {default: null, takes: one}
  intent-worker send --timeout: {default: 5m, takes: one}
  intent-worker send --wait: {default: false, takes: no value}
  intent-worker send -c: {default: null, takes: one}
  intent-worker send ARGUMENT1: {required: true, takes: one}
  intent-worker send ARGUMENT2: {required: true, takes: one}
  intent-worker serve: {}
  intent-worker serve --config: {default: null, takes: one}
  intent-worker serve -c: {default: null, takes: one}
  intent-worker sources: {}
  intent-worker sources --config: {default: null, takes: one}
  intent-worker sources --json: {default: false, takes: no value}
  intent-worker sources -c: {default: null, takes: one}
  intent-worker sources ARGUMENT1: {default: null, takes: one}
config_keys:
  agents: {}
  agents.data_source_items: {default: true}
  catalog: {}
  catalog.debounce: {default: 0.25}
  catalog.path: {default: ../intents}
  catalog.recursive: {default: true}
  catalog.strict: {default: true}
  data_dir: {default: ../data}
  data_sources: {}
  data_sources.*.agent_filter: {default: null}
  data_sources.*.file: {default: null}
  data_sources.*.id: {default: id}
  data_sources.*.label: {default: label}
  http: {}
  http.host: {default: 127.0.0.1}
  http.port: {default: 9464}
  kafka: {}
  kafka.bootstrap_servers: {default: '127.0.0.1:9092'}
  kafka.commit_interval: {default: 0.1}
  kafka.delivery: {default: at_least_once, choices: [at_least_once, exactly_once]}
  kafka.group_id: {default: intent-worker}
  kafka.max_checkpoint_size: {default: 4096}
  kafka.request_timeout: {default: 30.0}
  kafka.security: {}
  kafka.security.ca_file: {default: null}
  kafka.security.cert_file: {default: null}
  kafka.security.key_file: {default: null}
  kafka.security.key_password_env: {default: null}
  kafka.security.key_password_file: {default: null}
  kafka.security.mechanism: {default: null, choices: [PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER]}
  kafka.security.oauth: {default: null}
  kafka.security.oauth.audience: {default: null}
  kafka.security.oauth.ca_file: {default: null}
  kafka.security.oauth.client_auth: {default: basic, choices: [basic, post]}
  kafka.security.oauth.client_id: {default: null}
  kafka.security.oauth.client_secret_env: {default: null}
  kafka.security.oauth.client_secret_file: {default: null}
  kafka.security.oauth.extensions: {}
  kafka.security.oauth.function: {default: null}
  kafka.security.oauth.scope: {default: null}
  kafka.security.oauth.token_url: {default: null}
  kafka.security.password_env: {default: null}
  kafka.security.password_file: {default: null}
  kafka.security.protocol: {default: PLAINTEXT, choices: [PLAINTEXT, SSL, SASL_PLAINTEXT, SASL_SSL]}
  kafka.security.username: {default: null}
  kafka.session_timeout: {default: 30.0}
  limits: {}
  limits.attempts: {default: null}
  limits.cost: {default: null}
  limits.model_calls: {default: null}
  limits.output_tokens: {default: null}
  limits.timeout: {default: null}
  log: {}
  log.content: {default: false}
  log.level: {default: info, choices: [debug, info, warning, error]}
  max_request_bytes: {default: 1048576}
  memory: {default: null}
  memory.kind: {default: local, choices: [local, redis]}
  memory.max_bytes: {default: 67108864}
  memory.password_env: {default: null}
  memory.password_file: {default: null}
  memory.timeout: {default: 1.0}
  memory.ttl: {default: 86400.0}
  memory.url: {default: 'redis://127.0.0.1:6379/0'}
  plugins: {}
  plugins[].secrets: {}
  plugins[].secrets.*.env: {default: null}
  plugins[].secrets.*.file: {default: null}
  plugins[].settings: {}
  plugins[].tool_timeout: {default: 60.0}
  plugins[].use: {required: true}
  providers: {required: true}
  providers.*.api_key_env: {default: null}
  providers.*.api_key_file: {default: null}
  providers.*.api_key_header: {default: null}
  providers.*.base_url: {default: null}
  providers.*.ca_file: {default: null}
  providers.*.fallback: {default: null}
  providers.*.fallback.model: {default: null}
  providers.*.fallback.provider: {default: null}
  providers.*.headers: {}
  providers.*.kind: {default: openai}
  providers.*.max_concurrency: {default: 1024}
  providers.*.max_wait: {default: 3600.0}
  providers.*.model: {default: null}
  providers.*.options: {}
  providers.*.output_tokens_field: {default: null, choices: [max_tokens, max_completion_tokens]}
  providers.*.params: {}
  providers.*.prices: {}
  providers.*.prices.*.cache_read: {default: null}
  providers.*.prices.*.cache_write: {default: null}
  providers.*.prices.*.input: {required: true}
  providers.*.prices.*.output: {required: true}
  providers.*.prompt_cache: {default: true}
  providers.*.proxy: {default: null}
  providers.*.rate: {}
  providers.*.rate.requests_per_minute: {default: null}
  providers.*.rate.tokens_per_minute: {default: null}
  providers.*.request_timeout: {default: 300.0}
  providers.*.schema_dialect: {default: null, choices: [openai, anthropic, gemini, vllm]}
  providers.*.structured_output: {default: native, choices: [native, json, prompt]}
  routes: {}
  routes.*.audit: {default: null}
  routes.*.concurrency: {default: 256}
  routes.*.context: {default: null}
  routes.*.failures: {default: intents.failures}
  routes.*.format: {default: request, choices: [request, json, text]}
  routes.*.forward_headers: {default: [traceparent, tracestate, baggage, b3, x-b3-*, uber-trace-id, '*correlation*id', x-request-id]}
  routes.*.group_id: {default: null}
  routes.*.id: {default: null}
  routes.*.input: {default: null}
  routes.*.intent: {default: null}
  routes.*.intents: {default: ['*']}
  routes.*.max_bytes: {default: 67108864}
  routes.*.max_held: {default: 10000}
  routes.*.max_request_bytes: {default: null}
  routes.*.ordering: {default: key, choices: [key, none]}
  routes.*.requests: {default: intents.requests}
  routes.*.results: {default: intents.results}
  routes.*.retry: {default: null}
  routes.*.shadow: {default: null}
  routes.*.start: {default: earliest}
  routes.*.when: {default: null}
  shutdown_timeout: {default: 60.0}
  tracing: {default: null}
  tracing.content: {default: false}
  tracing.enabled: {default: true}
  tracing.endpoint: {default: null}
  tracing.sample_ratio: {default: 1.0}
  tracing.service_name: {default: intent-worker}
intent_keys:
  abstain: {default: false}
  data_sources: {}
  description: {default: ''}
  enabled: {default: true}
  escalate: {default: null}
  escalate.from_attempt: {default: 2}
  escalate.model: {default: null}
  escalate.provider: {default: null}
  examples: {}
  examples[].abstain: {default: null}
  examples[].input: {required: true}
  examples[].output: {default: null}
  input: {default: null}
  instruction: {required: true}
  judge: {default: null}
  judge.criteria: {required: true}
  judge.model: {default: null}
  judge.provider: {default: null}
  level: {default: standard, choices: [ephemeral, standard, critical]}
  limits: {}
  limits.attempts: {default: null}
  limits.cost: {default: null}
  limits.model_calls: {default: null}
  limits.output_tokens: {default: null}
  limits.timeout: {default: null}
  mcp_visible: {default: false}
  memory: {default: true}
  model: {default: null}
  name: {required: true}
  params: {}
  priority: {default: 0}
  prompt: {default: null}
  provider: {default: default}
  repair: {default: true}
  requirements: {}
  rollout: {default: null}
  rollout.canary: {default: null}
  rollout.shadow: {default: null}
  rules: {}
  rules[].expr: {default: null}
  rules[].grounded: {default: false}
  rules[].id: {default: null}
  rules[].in_source: {default: null}
  rules[].max: {default: null}
  rules[].max_length: {default: null}
  rules[].message: {default: null}
  rules[].min: {default: null}
  rules[].min_length: {default: null}
  rules[].not_one_of: {default: null}
  rules[].one_of: {default: null}
  rules[].path: {default: ''}
  rules[].pattern: {default: null}
  rules[].required: {default: false}
  rules[].retry: {default: true}
  rules[].severity: {default: error, choices: [error, warn]}
  rules[].unique: {default: false}
  shape: {}
  shape.enum: {default: null}
  shape.enum_from: {default: null}
  shape.kind: {default: text, choices: [text, primitive, python, schema]}
  shape.schema: {default: null}
  shape.type: {default: null}
  system: {default: ''}
  tags: {}
  tools: {}
  validators: {}
  version: {default: '1'}
request_keys:
  attachments: {}
  attachments[].data: {}
  attachments[].media_type: {required: true, choices: [image/png, image/jpeg, image/gif, image/webp, application/pdf]}
  attachments[].url: {}
  context: {}
  deadline: {}
  id: {}
  input: {required: true}
  intent: {required: true}
  limits: {}
  limits.attempts: {}
  limits.cost: {}
  limits.model_calls: {}
  limits.output_tokens: {}
  limits.timeout: {}
  version: {}
log_events:
  agent_filter_raised: {}
  call_failed: {}
  catalog_loaded: {}
  catalog_problem: {}
  certificates_not_reloaded: {}
  certificates_reloaded: {}
  checkpoint_beyond_log: {}
  checkpoint_too_large: {}
  checkpoint_unreadable: {}
  comparisons_dropped: {}
  data_source_problem: {}
  gate_closed: {}
  gate_opened: {}
  listener_failed: {}
  mcp_listening: {}
  membership_restarted: {}
  memory_unavailable: {}
  partitions_assigned: {}
  plugin_close_failed: {}
  ready: {}
  records_deleted_unread: {}
  request_finished: {}
  run_crashed: {}
  shadow_crashed: {}
  started: {}
  stopped: {}
  stopping: {}
  task_died: {}
  token_not_renewed: {}
  tool_raised: {}
  traces_exported_again: {}
  traces_not_exported: {}
  traces_not_flushed: {}
  tracing_off: {}
  trouble: {}
  trouble_over: {}
  validator_raised: {}
  watch_failed: {}
metrics:
  intent_in_flight: {type: gauge, labels: intent version}
  intent_info: {type: gauge, labels: fingerprint intent rollout source version}
  intent_catalog_problems: {type: gauge, labels: ''}
  intent_provider_up: {type: gauge, labels: model provider}
  intent_provider_last_error: {type: gauge, labels: cause model provider}
  intent_provider_waiting: {type: gauge, labels: model provider}
  intent_consumer_lag: {type: gauge, labels: partition topic}
  intent_oldest_request_age_seconds: {type: gauge, labels: route}
  intent_catalog_reloads_total: {type: counter, labels: ''}
  intent_skipped_total: {type: counter, labels: route}
  intent_requests_total: {type: counter, labels: intent outcome version}
  intent_attempts_total: {type: counter, labels: first intent passed version}
  intent_issues_total: {type: counter, labels: code intent source version}
  intent_model_calls_total: {type: counter, labels: intent model provider status version}
  intent_tokens_total: {type: counter, labels: intent kind model provider version}
  intent_cost_total: {type: counter, labels: intent model provider version}
  intent_values_total: {type: counter, labels: intent value version}
  intent_shadow_total: {type: counter, labels: agreed intent version}
  intent_memory_hits_total: {type: counter, labels: intent version}
  intent_duration_seconds_bucket: {type: histogram, labels: intent le version}
  intent_duration_seconds_count: {type: histogram, labels: intent version}
  intent_duration_seconds_sum: {type: histogram, labels: intent version}
  intent_queue_seconds_bucket: {type: histogram, labels: intent le version}
  intent_queue_seconds_count: {type: histogram, labels: intent version}
  intent_queue_seconds_sum: {type: histogram, labels: intent version}
http_routes:
  /healthz: {status: 200}
  /readyz: {status: 200}
  /metrics: {status: 200}
log_fields:
  time: {}
  level: {}
  event: {}
  request_id: {}
  intent: {}
  version: {}
  source: {}
  outcome: {}
  attempts: {}
  model_calls: {}
  duration_ms: {}
  route: {}
  origin: {}
documents:
  results: {types: [dict]}
  results.format: {types: [int]}
  results.id: {types: [str]}
  results.success: {types: [bool]}
  results.value: {types: [dict, str]}
  results.value.sku: {types: [str]}
  results.value.quantity: {types: [int]}
  results.failure: {types: [NoneType]}
  results.intent: {types: [dict]}
  results.intent.name: {types: [str]}
  results.intent.version: {types: [str]}
  results.intent.source: {types: [str]}
  results.intent.fingerprint: {types: [str]}
  results.issues: {types: [list]}
  results.issues[]: {types: [dict]}
  results.issues[].source: {types: [str]}
  results.issues[].attempt: {types: [int]}
  results.issues[].code: {types: [str]}
  results.issues[].path: {types: [str]}
  results.issues[].severity: {types: [str]}
  results.issues[].message: {types: [str]}
  results.attempts: {types: [list]}
  results.attempts[]: {types: [dict]}
  results.attempts[].number: {types: [int]}
  results.attempts[].passed: {types: [bool]}
  results.attempts[].provider: {types: [str]}
  results.attempts[].model: {types: [str]}
  results.attempts[].input_tokens: {types: [int]}
  results.attempts[].output_tokens: {types: [int]}
  results.attempts[].duration_ms: {types: [int]}
  results.attempts[].reply: {types: [str]}
  results.attempts[].repairs: {types: [list]}
  results.attempts[].repairs[]: {types: [str]}
  results.attempts[].issues: {types: [list]}
  results.attempts[].issues[]: {types: [dict]}
  results.attempts[].issues[].source: {types: [str]}
  results.attempts[].issues[].attempt: {types: [int]}
  results.attempts[].issues[].code: {types: [str]}
  results.attempts[].issues[].path: {types: [str]}
  results.attempts[].issues[].severity: {types: [str]}
  results.attempts[].issues[].message: {types: [str]}
  results.attempts[].tools: {types: [list]}
  results.attempts[].tools[]: {types: [dict]}
  results.attempts[].tools[].name: {types: [str]}
  results.attempts[].tools[].arguments: {types: [dict]}
  results.attempts[].tools[].ok: {types: [bool]}
  results.attempts[].tools[].summary: {types: [str]}
  results.attempts[].tools[].duration_ms: {types: [int]}
  results.usage: {types: [dict]}
  results.usage.model_calls: {types: [int]}
  results.usage.input_tokens: {types: [int]}
  results.usage.output_tokens: {types: [int]}
  results.usage.cost: {types: [float]}
  results.from_memory: {types: [bool]}
  results.duration_ms: {types: [int]}
  results.tags: {types: [dict]}
  results.tags.team: {types: [str]}
  results.tags.region: {types: [str]}
  results.context: {types: [NoneType, dict]}
  results.context.cart: {types: [int]}
  results.origin: {types: [dict]}
  results.origin.topic: {types: [str]}
  results.origin.partition: {types: [int]}
  results.origin.offset: {types: [int]}
  failures: {types: [dict]}
  failures.format: {types: [int]}
  failures.id: {types: [str]}
  failures.success: {types: [bool]}
  failures.value: {types: [NoneType]}
  failures.failure: {types: [dict]}
  failures.failure.reason: {types: [str]}
  failures.failure.summary: {types: [str]}
  failures.intent: {types: [NoneType, dict]}
  failures.intent.name: {types: [str]}
  failures.intent.version: {types: [str]}
  failures.intent.source: {types: [str]}
  failures.intent.fingerprint: {types: [str]}
  failures.issues: {types: [list]}
  failures.issues[]: {types: [dict]}
  failures.issues[].source: {types: [str]}
  failures.issues[].attempt: {types: [NoneType, int]}
  failures.issues[].code: {types: [str]}
  failures.issues[].path: {types: [NoneType, str]}
  failures.issues[].severity: {types: [str]}
  failures.issues[].message: {types: [str]}
  failures.attempts: {types: [list]}
  failures.attempts[]: {types: [dict]}
  failures.attempts[].number: {types: [int]}
  failures.attempts[].passed: {types: [bool]}
  failures.attempts[].provider: {types: [str]}
  failures.attempts[].model: {types: [str]}
  failures.attempts[].input_tokens: {types: [int]}
  failures.attempts[].output_tokens: {types: [int]}
  failures.attempts[].duration_ms: {types: [int]}
  failures.attempts[].reply: {types: [str]}
  failures.attempts[].repairs: {types: [list]}
  failures.attempts[].repairs[]: {types: [str]}
  failures.attempts[].issues: {types: [list]}
  failures.attempts[].issues[]: {types: [dict]}
  failures.attempts[].issues[].source: {types: [str]}
  failures.attempts[].issues[].attempt: {types: [int]}
  failures.attempts[].issues[].code: {types: [str]}
  failures.attempts[].issues[].path: {types: [str]}
  failures.attempts[].issues[].severity: {types: [str]}
  failures.attempts[].issues[].message: {types: [str]}
  failures.attempts[].tools: {types: [list]}
  failures.attempts[].tools[]: {types: [dict]}
  failures.attempts[].tools[].name: {types: [str]}
  failures.attempts[].tools[].arguments: {types: [dict]}
  failures.attempts[].tools[].ok: {types: [bool]}
  failures.attempts[].tools[].summary: {types: [str]}
  failures.attempts[].tools[].duration_ms: {types: [int]}
  failures.usage: {types: [dict]}
  failures.usage.model_calls: {types: [int]}
  failures.usage.input_tokens: {types: [int]}
  failures.usage.output_tokens: {types: [int]}
  failures.usage.cost: {types: [NoneType, float]}
  failures.from_memory: {types: [bool]}
  failures.duration_ms: {types: [int]}
  failures.tags: {types: [dict]}
  failures.tags.team: {types: [str]}
  failures.tags.region: {types: [str]}
  failures.context: {types: [NoneType, dict]}
  failures.context.cart: {types: [int]}
  failures.origin: {types: [dict]}
  failures.origin.topic: {types: [str]}
  failures.origin.partition: {types: [int]}
  failures.origin.offset: {types: [int]}
  failures.request: {types: [dict, str]}
  failures.request.id: {types: [str]}
  failures.request.intent: {types: [str]}
  failures.request.context: {types: [dict]}
  failures.request.context.cart: {types: [int]}
  failures.request.input: {types: [dict, str]}
  failures.request.input.text: {types: [str]}
  failures.request.version: {types: [str]}
  failures.request.limits: {types: [dict]}
  failures.request.limits.attempts: {types: [int]}
  failures.request.deadline: {types: [str]}
  failures.request.attachments: {types: [list]}
  failures.request.attachments[]: {types: [dict]}
  failures.request.attachments[].media_type: {types: [str]}
  failures.request.attachments[].data: {types: [str]}
  audit: {types: [dict]}
  audit.format: {types: [int]}
  audit.request: {types: [dict]}
  audit.request.id: {types: [str]}
  audit.request.intent: {types: [str]}
  audit.request.context: {types: [dict]}
  audit.request.context.cart: {types: [int]}
  audit.request.input: {types: [dict]}
  audit.request.input.text: {types: [str]}
  audit.document: {types: [dict]}
  audit.document.format: {types: [int]}
  audit.document.id: {types: [str]}
  audit.document.success: {types: [bool]}
  audit.document.value: {types: [NoneType, dict]}
  audit.document.value.sku: {types: [str]}
  audit.document.value.quantity: {types: [int]}
  audit.document.failure: {types: [NoneType, dict]}
  audit.document.intent: {types: [dict]}
  audit.document.intent.name: {types: [str]}
  audit.document.intent.version: {types: [str]}
  audit.document.intent.source: {types: [str]}
  audit.document.intent.fingerprint: {types: [str]}
  audit.document.issues: {types: [list]}
  audit.document.issues[]: {types: [dict]}
  audit.document.issues[].source: {types: [str]}
  audit.document.issues[].attempt: {types: [int]}
  audit.document.issues[].code: {types: [str]}
  audit.document.issues[].path: {types: [str]}
  audit.document.issues[].severity: {types: [str]}
  audit.document.issues[].message: {types: [str]}
  audit.document.attempts: {types: [list]}
  audit.document.attempts[]: {types: [dict]}
  audit.document.attempts[].number: {types: [int]}
  audit.document.attempts[].passed: {types: [bool]}
  audit.document.attempts[].provider: {types: [str]}
  audit.document.attempts[].model: {types: [str]}
  audit.document.attempts[].input_tokens: {types: [int]}
  audit.document.attempts[].output_tokens: {types: [int]}
  audit.document.attempts[].duration_ms: {types: [int]}
  audit.document.attempts[].reply: {types: [str]}
  audit.document.attempts[].repairs: {types: [list]}
  audit.document.attempts[].repairs[]: {types: [str]}
  audit.document.attempts[].issues: {types: [list]}
  audit.document.attempts[].issues[]: {types: [dict]}
  audit.document.attempts[].issues[].source: {types: [str]}
  audit.document.attempts[].issues[].attempt: {types: [int]}
  audit.document.attempts[].issues[].code: {types: [str]}
  audit.document.attempts[].issues[].path: {types: [str]}
  audit.document.attempts[].issues[].severity: {types: [str]}
  audit.document.attempts[].issues[].message: {types: [str]}
  audit.document.attempts[].tools: {types: [list]}
  audit.document.attempts[].tools[]: {types: [dict]}
  audit.document.attempts[].tools[].name: {types: [str]}
  audit.document.attempts[].tools[].arguments: {types: [dict]}
  audit.document.attempts[].tools[].ok: {types: [bool]}
  audit.document.attempts[].tools[].summary: {types: [str]}
  audit.document.attempts[].tools[].duration_ms: {types: [int]}
  audit.document.usage: {types: [dict]}
  audit.document.usage.model_calls: {types: [int]}
  audit.document.usage.input_tokens: {types: [int]}
  audit.document.usage.output_tokens: {types: [int]}
  audit.document.usage.cost: {types: [float]}
  audit.document.from_memory: {types: [bool]}
  audit.document.duration_ms: {types: [int]}
  audit.document.tags: {types: [dict]}
  audit.document.tags.team: {types: [str]}
  audit.document.tags.region: {types: [str]}
  audit.document.context: {types: [dict]}
  audit.document.context.cart: {types: [int]}
  audit.document.origin: {types: [dict]}
  audit.document.origin.topic: {types: [str]}
  audit.document.origin.partition: {types: [int]}
  audit.document.origin.offset: {types: [int]}
  audit.document.failure.reason: {types: [str]}
  audit.document.failure.summary: {types: [str]}
  audit.document.request: {types: [dict]}
  audit.document.request.id: {types: [str]}
  audit.document.request.intent: {types: [str]}
  audit.document.request.context: {types: [dict]}
  audit.document.request.context.cart: {types: [int]}
  audit.document.request.input: {types: [dict]}
  audit.document.request.input.text: {types: [str]}
  shadow: {types: [dict]}
  shadow.format: {types: [int]}
  shadow.id: {types: [str]}
  shadow.agreed: {types: [bool]}
  shadow.origin: {types: [dict]}
  shadow.origin.topic: {types: [str]}
  shadow.origin.partition: {types: [int]}
  shadow.origin.offset: {types: [int]}
  shadow.live: {types: [dict]}
  shadow.live.intent: {types: [dict]}
  shadow.live.intent.name: {types: [str]}
  shadow.live.intent.version: {types: [str]}
  shadow.live.intent.source: {types: [str]}
  shadow.live.intent.fingerprint: {types: [str]}
  shadow.live.success: {types: [bool]}
  shadow.live.value: {types: [str]}
  shadow.live.failure: {types: [NoneType]}
  shadow.live.usage: {types: [dict]}
  shadow.live.usage.model_calls: {types: [int]}
  shadow.live.usage.input_tokens: {types: [int]}
  shadow.live.usage.output_tokens: {types: [int]}
  shadow.live.usage.cost: {types: [float]}
  shadow.shadow: {types: [dict]}
  shadow.shadow.intent: {types: [dict]}
  shadow.shadow.intent.name: {types: [str]}
  shadow.shadow.intent.version: {types: [str]}
  shadow.shadow.intent.source: {types: [str]}
  shadow.shadow.intent.fingerprint: {types: [str]}
  shadow.shadow.success: {types: [bool]}
  shadow.shadow.value: {types: [NoneType, str]}
  shadow.shadow.failure: {types: [NoneType, dict]}
  shadow.shadow.usage: {types: [dict]}
  shadow.shadow.usage.model_calls: {types: [int]}
  shadow.shadow.usage.input_tokens: {types: [int]}
  shadow.shadow.usage.output_tokens: {types: [int]}
  shadow.shadow.usage.cost: {types: [float]}
  shadow.shadow.failure.reason: {types: [str]}
  shadow.shadow.failure.summary: {types: [str]}
headers:
  results b3: {}
  results intent.name: {}
  results intent.version: {}
  results intent.source: {}
  results intent.request_id: {}
  results intent.outcome: {}
  failures b3: {}
  failures intent.name: {}
  failures intent.version: {}
  failures intent.source: {}
  failures intent.request_id: {}
  failures intent.outcome: {}
  audit b3: {}
  audit intent.name: {}
  audit intent.version: {}
  audit intent.source: {}
  audit intent.request_id: {}
  audit intent.outcome: {}
