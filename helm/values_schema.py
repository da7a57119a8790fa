"""The chart's values.schema.json, in which `config` follows the worker's own settings.

`make schemas` writes it.
"""

import json
from pathlib import Path
from typing import Any

from worker.editor_schemas import editor_schemas

PATH = Path(__file__).parent / "intent-worker" / "values.schema.json"
Schema = dict[str, Any]


def only(*required: str, **keys: Schema) -> Schema:
    closed = {"type": "object", "additionalProperties": False, "properties": keys}
    return closed | ({"required": list(required)} if required else {})


def map_of(values: Schema, names: str | None = None) -> Schema:
    named = {"propertyNames": {"pattern": names}} if names else {}
    return {"type": "object", "additionalProperties": values, **named}


def at_least(minimum: int) -> Schema:
    return {"type": "integer", "minimum": minimum}


def any_of_kubernetes(*keys: str) -> Schema:
    """The API server judges what these keys hold."""
    return only(**{key: {} for key in keys})


TEXT = {"type": "string"}
FILLED = {"type": "string", "minLength": 1}
SWITCH = {"type": "boolean"}
OBJECT = {"type": "object"}
OBJECTS = {"type": "array", "items": OBJECT}
LABELS = map_of(TEXT)
NAME = {"type": "string", "pattern": "^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$"}
OPTIONAL_NAME = {"type": "string", "pattern": "^([a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$"}
SECRET_KEY = only("name", "key", name=NAME, key=FILLED)
COUNT_OR_SHARE = {"type": ["integer", "string"], "minimum": 0, "pattern": "^[0-9]+%$"}
INTERVAL = {"type": "string", "pattern": "^([0-9]+(ms|s|m|h))+$"}
QUANTITIES = map_of({"type": ["string", "number"]})
PROBE = only(
    initialDelaySeconds=at_least(0),
    periodSeconds=at_least(1),
    timeoutSeconds=at_least(1),
    failureThreshold=at_least(1),
)
PEERS = {"type": "array", "items": any_of_kubernetes("namespaceSelector", "podSelector", "ipBlock")}
IDENTITY = ("runAsNonRoot", "runAsUser", "runAsGroup")
PROFILES = ("seccompProfile", "appArmorProfile", "seLinuxOptions")

VALUES = only(
    image=only(
        "repository",
        "pullPolicy",
        repository=FILLED,
        tag=TEXT,
        digest={"type": "string", "pattern": "^(sha256:[0-9a-f]{64})?$"},
        pullPolicy={"enum": ["Always", "IfNotPresent", "Never"]},
    ),
    imagePullSecrets={"type": "array", "items": only("name", name=NAME)},
    nameOverride=OPTIONAL_NAME,
    fullnameOverride=OPTIONAL_NAME,
    replicas=at_least(0),
    configText=TEXT,
    intents=only(
        # The template refuses what is not text, since it can say why.
        files=map_of({}, "^[-_A-Za-z0-9][-._A-Za-z0-9]*$"),
        existingConfigMap=OPTIONAL_NAME,
    ),
    learned=only(
        volume=OBJECT | {"maxProperties": 1},
        embeddingModel={"type": "string", "pattern": "^([-_A-Za-z0-9][-._A-Za-z0-9]*/?)*$"},
    ),
    secrets=only(
        files={"type": "array", "items": NAME, "uniqueItems": True},
        env=map_of(SECRET_KEY, "^[A-Za-z_][-.A-Za-z0-9_]*$"),
    ),
    extraEnv={"type": "array", "items": only("name", name=FILLED, value=TEXT, valueFrom=OBJECT)},
    extraEnvFrom=OBJECTS,
    extraVolumes=OBJECTS,
    extraVolumeMounts=OBJECTS,
    initContainers=OBJECTS,
    dataVolume=OBJECT | {"maxProperties": 1},
    resources=only(requests=QUANTITIES, limits=QUANTITIES, claims=OBJECTS),
    gracePeriodMargin=at_least(1),
    probes=only(startup=PROBE, liveness=PROBE, readiness=PROBE),
    rollingUpdate=only(maxSurge=COUNT_OR_SHARE, maxUnavailable=COUNT_OR_SHARE),
    podDisruptionBudget=only("maxUnavailable", enabled=SWITCH, maxUnavailable=COUNT_OR_SHARE),
    podSecurityContext=any_of_kubernetes(
        *IDENTITY,
        *PROFILES,
        "fsGroup",
        "fsGroupChangePolicy",
        "seLinuxChangePolicy",
        "supplementalGroups",
        "supplementalGroupsPolicy",
        "sysctls",
    ),
    securityContext=any_of_kubernetes(
        *IDENTITY,
        *PROFILES,
        "allowPrivilegeEscalation",
        "capabilities",
        "privileged",
        "procMount",
        "readOnlyRootFilesystem",
    ),
    serviceAccount=only(create=SWITCH, name=OPTIONAL_NAME, annotations=LABELS),
    podAnnotations=LABELS,
    podLabels=LABELS,
    priorityClassName=OPTIONAL_NAME,
    nodeSelector=LABELS,
    tolerations=OBJECTS,
    affinity=any_of_kubernetes("nodeAffinity", "podAffinity", "podAntiAffinity"),
    topologySpreadConstraints=OBJECTS,
    httpApi=only(
        service=only(type={"enum": ["ClusterIP", "NodePort", "LoadBalancer"]}, annotations=LABELS),
        readyWithoutKafka=SWITCH,
    ),
    serviceMonitor=only(
        enabled=SWITCH,
        labels=LABELS,
        interval=INTERVAL,
        scrapeTimeout=INTERVAL,
        relabelings=OBJECTS,
        metricRelabelings=OBJECTS,
    ),
    prometheusRule=only(enabled=SWITCH, labels=LABELS),
    dashboards=only(enabled=SWITCH, namespace=OPTIONAL_NAME, labels=LABELS, annotations=LABELS),
    networkPolicy=only(
        enabled=SWITCH,
        ingressFrom=PEERS,
        apiFrom=PEERS,
        egress={"type": "array", "items": only(to=OBJECTS, ports=OBJECTS)},
    ),
    keda=only(
        enabled=SWITCH,
        minReplicas=at_least(0),
        maxReplicas=at_least(1),
        lagThreshold=at_least(0),
        pollingInterval=at_least(1),
        scaleDownWindow=at_least(0) | {"maximum": 3600},
        authentication=map_of(SECRET_KEY),
        authenticationRef=only(
            name=NAME, kind={"enum": ["TriggerAuthentication", "ClusterTriggerAuthentication"]}
        ),
        triggerMetadata=LABELS,
    ),
    # Helm adds `global` to a subchart's values, and a parent chart may switch one by `enabled`.
    enabled=SWITCH,
    **{"global": OBJECT},
)


def for_helm(schema: Any) -> Any:
    """Text must be a string here: Helm has forgotten how an unquoted 1.10 or `no` was spelled."""
    if isinstance(schema, list):
        return [for_helm(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    changed = {key: for_helm(value) for key, value in schema.items()}
    if changed.get("type") == ["string", "number", "boolean"]:
        changed["type"] = "string"
    if "$ref" in changed:
        changed["$ref"] = changed["$ref"].replace("$defs", "definitions")
    return changed


def values_schema() -> Schema:
    worker = for_helm(editor_schemas()["config.schema.json"])
    del worker["properties"]["providers"]["minProperties"]  # the chart has a default
    return {
        "$schema": "http://json-schema.org/draft-07/schema#",  # the latest that Helm 3 knows
        "$comment": "Written by `make schemas`.",
        **VALUES,
        "properties": VALUES["properties"] | {"config": only(**worker["properties"])},
        "definitions": worker["$defs"],
    }


if __name__ == "__main__":
    PATH.write_text(json.dumps(values_schema(), indent=2) + "\n", encoding="utf-8")
