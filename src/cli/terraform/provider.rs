//! Answers Terraform's calls, each by decoding its values and asking `resource`.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use bowline::{Cancel, Engine, Environment, Error, Result};

use super::notes::Notes;
use super::protocol::{
    ApplyResponse, Capabilities, ChangeRequest, ConfigRequest, Diagnostic, DiagnosticsResponse, Empty, ImportRequest,
    ImportResponse, ImportedResource, MoveRequest, PlanResponse, ReadRequest, SchemaResponse, StateResponse,
    UpgradeRequest,
};
use super::resource::{self, Refresh, Resource, WithWarnings};
use super::schema::{self, KUBERNETES, RESOURCE};
use super::value::Value;
use super::{diagnostics, options, secrets};

pub struct Provider {
    environment: Environment,
    config: OnceLock<Value>,
    cancel: Cancel,
    /// The `kubernetes` attributes with which this process has refreshed a resource.
    working_logins: Mutex<Vec<Value>>,
}

impl Provider {
    pub fn new(environment: Environment) -> Self {
        Self { environment, config: OnceLock::new(), cancel: Cancel::default(), working_logins: Mutex::default() }
    }

    fn working_logins(&self) -> MutexGuard<'_, Vec<Value>> {
        self.working_logins.lock().expect("no code panics while it holds the lock")
    }

    /// `wanted` is the resource with its write-only values, or null for a call that is given none.
    fn resource(&self, wanted: &Value) -> Resource<'_> {
        let provider = self.config.get().unwrap_or(&Value::Unknown);
        let mut environment = self.environment.clone();
        if let Some(token) = provider.get("token").given_text() {
            environment = environment.with_token(token);
        }
        for entry in secrets::entries(wanted) {
            environment = environment.with_variable(entry.variable, entry.value);
        }
        let engine = Engine::new(environment).with_frontend(Arc::new(diagnostics::Attributes));
        Resource { engine: engine.with_cancel(self.cancel.clone()), provider }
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
        let takes_write_only = request.client_capabilities.is_some_and(|client| client.write_only_attributes_allowed);
        only_errors(Value::decode(request.config.as_ref()).and_then(|config| {
            if schema::has_write_only(&config) && !takes_write_only {
                return Err(Error::usage("an attribute that ends in `_wo` needs Terraform or OpenTofu 1.11")
                    .hint("upgrade, or set the login in the provider block, which is not stored either"));
            }
            options::of_resource(&config)
        }))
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
        let mut notes = Notes::decode(&request.private);
        let state = Value::decode(request.current_state.as_ref());
        let refresh = state.and_then(|state| self.resource(&Value::Null).refresh(&state, &mut notes));
        notes.unchecked = matches!(refresh, Ok(Refresh::LeftToPlan));
        let state = match &refresh {
            Ok(Refresh::Checked(state)) => {
                self.working_logins().push(state.get(KUBERNETES).clone());
                state.encode()
            }
            _ => request.current_state,
        };
        StateResponse { state, private: notes.encode(), diagnostics: only_errors(refresh).diagnostics }
    }

    pub fn plan(&self, request: ChangeRequest) -> PlanResponse {
        let (state, diagnostics) = change(&request, |prior, wanted| match wanted {
            Value::Null => Ok((Value::Null, Vec::new())),
            _ => {
                let login_works = self.working_logins().contains(prior.get(KUBERNETES));
                self.resource(wanted).plan(prior, wanted, &Notes::decode(&request.private), login_works)
            }
        });
        PlanResponse { planned_state: state.encode(), private: request.private, diagnostics }
    }

    pub fn apply(&self, request: ChangeRequest) -> ApplyResponse {
        let mut notes = Notes::decode(&request.private);
        let (state, diagnostics) = change(&request, |prior, wanted| match wanted {
            Value::Null => self.resource(wanted).destroy(prior, &notes),
            _ => self.resource(wanted).apply(prior, wanted, &mut notes),
        });
        ApplyResponse { new_state: state.encode(), private: notes.encode(), diagnostics }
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
    let outcome = prior.clone().and_then(|prior| {
        let (new, config) = (Value::decode(request.new_state.as_ref())?, Value::decode(request.config.as_ref())?);
        work(&prior, &schema::with_write_only(&new, &config))
    });
    match outcome {
        Ok(state_and_warnings) => state_and_warnings,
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
