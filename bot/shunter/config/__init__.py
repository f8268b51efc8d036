"""`.github/shunter.yml`: its types, its parser and its schema. Nothing here does I/O."""

from shunter.config.extends import BaseConfig, BaseRef
from shunter.config.inputs import render_inputs
from shunter.config.parse import base_named, config_in_force, config_schema, parse_config
from shunter.config.types import (
    CONFIG_PATH,
    CommandsConfig,
    Config,
    ExcusableFailure,
    FailoverConfig,
    FailuresConfig,
    IssueRef,
    RetryConfig,
    RetryRule,
    Role,
    RunnersConfig,
    Triggers,
    TrustConfig,
    WatchConfig,
    WorkflowConfig,
)

__all__ = [
    "CONFIG_PATH",
    "BaseConfig",
    "BaseRef",
    "CommandsConfig",
    "Config",
    "ExcusableFailure",
    "FailoverConfig",
    "FailuresConfig",
    "IssueRef",
    "RetryConfig",
    "RetryRule",
    "Role",
    "RunnersConfig",
    "Triggers",
    "TrustConfig",
    "WatchConfig",
    "WorkflowConfig",
    "base_named",
    "config_in_force",
    "config_schema",
    "parse_config",
    "render_inputs",
]
