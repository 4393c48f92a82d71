//! Answers Terraform's calls, each by decoding its values and asking `resource`.

use std::sync::OnceLock;

use bowline::{Cancel, Engine, Environment, Error, Result};

use super::protocol::{
    ApplyResponse, Capabilities, ChangeRequest, ConfigRequest, Diagnostic, DiagnosticsResponse, Empty, ImportRequest,
    ImportResponse, ImportedResource, MoveRequest, PlanResponse, ReadRequest, SchemaResponse, StateResponse,
    UpgradeRequest,
};
use super::resource::{self, Refresh, Resource, WithWarnings};
use super::schema::{self, RESOURCE};
use super::value::Value;
use super::{diagnostics, options};

/// The private data with which a refresh leaves the check for drift to the plan.
const UNCHECKED: &[u8] = br#"{"unchecked":true}"#;

pub struct Provider {
    environment: Environment,
    config: OnceLock<Value>,
    cancel: Cancel,
}

impl Provider {
    pub fn new(environment: Environment) -> Self {
        Self { environment, config: OnceLock::new(), cancel: Cancel::default() }
    }

    fn resource(&self) -> Resource<'_> {
        let provider = self.config.get().unwrap_or(&Value::Unknown);
        let mut environment = self.environment.clone();
        if let Some(token) = provider.get("token").text().filter(|token| !token.is_empty()) {
            environment = environment.with_token(token);
        }
        Resource { engine: Engine::new(environment).with_cancel(self.cancel.clone()), provider }
    }

    pub fn schema(&self, _: Empty) -> SchemaResponse {
        SchemaResponse {
            provider: Some(schema::provider()),
            resource_schemas: [(RESOURCE.to_owned(), schema::resource())].into(),
            server_capabilities: Some(Capabilities { move_resource_state: true }),
        }
    }

    pub fn configure(&self, request: ConfigRequest) -> DiagnosticsResponse {
        let config = Value::decode(request.config.as_ref());
        only_errors(config.and_then(|config| options::of_provider(self.config.get_or_init(|| config))))
    }

    pub fn validate(&self, request: ConfigRequest) -> DiagnosticsResponse {
        only_errors(Value::decode(request.config.as_ref()).and_then(|config| options::of_resource(&config)))
    }

    pub fn upgrade(&self, request: UpgradeRequest) -> StateResponse {
        let state = Value::from_json(&request.raw_state.unwrap_or_default().json);
        state_response(state.map(|state| schema::complete_resource(&state)))
    }

    pub fn import(&self, request: ImportRequest) -> ImportResponse {
        ImportResponse {
            imported_resources: vec![ImportedResource {
                type_name: RESOURCE.to_owned(),
                state: resource::imported(&request.id).encode(),
            }],
        }
    }

    pub fn take_over(&self, request: MoveRequest) -> StateResponse {
        let state = match request.source_type_name.as_str() {
            "flux_bootstrap_git" => Value::from_json(&request.source_state.unwrap_or_default().json),
            other => Err(Error::usage(format!("a `{other}` cannot be moved to `{RESOURCE}`"))
                .hint("only a `flux_bootstrap_git` can")),
        };
        state_response(state.map(|state| resource::imported(state.get("namespace").text().unwrap_or_default())))
    }

    pub fn read(&self, request: ReadRequest) -> StateResponse {
        match Value::decode(request.current_state.as_ref()).and_then(|state| self.resource().refresh(&state)) {
            Ok(Refresh::Checked(state)) => state_response(Ok(state)),
            Ok(Refresh::LeftToPlan) => {
                StateResponse { state: request.current_state, private: UNCHECKED.to_vec(), diagnostics: Vec::new() }
            }
            Err(error) => StateResponse { state: request.current_state, ..state_response(Err(error)) },
        }
    }

    pub fn plan(&self, request: ChangeRequest) -> PlanResponse {
        let (state, diagnostics) = change(&request, |prior, proposed| match proposed {
            Value::Null => Ok((Value::Null, Vec::new())),
            _ => self.resource().plan(prior, proposed, request.private == UNCHECKED),
        });
        PlanResponse { planned_state: state.encode(), diagnostics }
    }

    pub fn apply(&self, request: ChangeRequest) -> ApplyResponse {
        let (state, diagnostics) = change(&request, |prior, planned| match planned {
            Value::Null => self.resource().destroy(prior),
            _ => self.resource().apply(planned),
        });
        ApplyResponse { new_state: state.encode(), diagnostics }
    }

    /// Returns at once. An apply under way cleans up, and then answers with its error.
    pub fn stop(&self, _: Empty) -> Empty {
        self.cancel.cancel();
        Empty {}
    }
}

/// After a failure the prior state stays. A failed create that left a state would be tainted, and so be uninstalled.
fn change(
    request: &ChangeRequest,
    work: impl FnOnce(&Value, &Value) -> Result<WithWarnings>,
) -> (Value, Vec<Diagnostic>) {
    let prior = Value::decode(request.prior_state.as_ref());
    match prior.clone().and_then(|prior| work(&prior, &Value::decode(request.new_state.as_ref())?)) {
        Ok((state, warnings)) => (state, warnings.iter().map(|warning| diagnostics::warning(warning)).collect()),
        Err(error) => (prior.unwrap_or_default(), vec![diagnostics::error(&error)]),
    }
}

fn only_errors<T>(result: Result<T>) -> DiagnosticsResponse {
    DiagnosticsResponse { diagnostics: result.err().iter().map(diagnostics::error).collect() }
}

fn state_response(state: Result<Value>) -> StateResponse {
    StateResponse {
        state: state.as_ref().ok().and_then(Value::encode),
        diagnostics: only_errors(state).diagnostics,
        private: Vec::new(),
    }
}
