//! A kubeconfig and the proxy variables mean what they mean to the real kubectl, which runs beside each case.

use std::sync::{Arc, Mutex};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use lab::{Lab, Program, Proxy, Releases, Reply, tool};
use serde_json::{Value, json};

use crate::site::{bowline, quick_lab};

const EXEC_VERSION: &str = "client.authentication.k8s.io/v1";

/// A server that forbids everything, and keeps the `Authorization` header of each request.
struct Doorman {
    https: Releases,
    /// The headers of each run. A request may still arrive after its program has ended, so it names its run's number.
    seen: Arc<Mutex<Vec<Vec<String>>>>,
}

impl Doorman {
    fn start(lab: &Lab) -> Self {
        let (https, seen) = (lab.secure_releases(), Arc::<Mutex<Vec<Vec<String>>>>::default());
        let log = Arc::clone(&seen);
        https.server.intercept(move |request, _| {
            if let Ok(run) = request.header("impersonate-user").parse::<usize>() {
                log.lock().unwrap()[run].push(request.header("authorization").to_owned());
            }
            Some(Reply::json(403, json!({"kind": "Status", "code": 403, "message": "no entry"})))
        });
        Self { https, seen }
    }

    fn cluster(&self) -> Value {
        json!({"server": format!("https://{}", self.https.address()), "certificate-authority": "ca.crt"})
    }

    /// The different headers that a program sends.
    fn hears(&self, program: Program) -> Vec<String> {
        let run = self.seen.lock().unwrap().len();
        self.seen.lock().unwrap().push(Vec::new());
        program.arg(format!("--as={run}")).run();
        let mut seen = self.seen.lock().unwrap()[run].clone();
        seen.dedup();
        seen
    }
}

/// Writes a kubeconfig, and returns kubectl and Bowline, each set to use it.
fn both(lab: &Lab, file: &str, cluster: Value, user: Value) -> [Program; 2] {
    let config = json!({
        "apiVersion": "v1", "kind": "Config", "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
        "clusters": [{"name": "c", "cluster": cluster}],
        "users": [{"name": "u", "user": user}],
    });
    lab.write(file, config.to_string());
    using(lab, file)
}

fn using(lab: &Lab, file: &str) -> [Program; 2] {
    let programs = [lab.program(tool("kubectl")).args("get --raw /version"), bowline(lab, "config --timeout=60s")];
    programs.map(|program| program.env("KUBECONFIG", lab.folder().join(file)))
}

fn plugin(lab: &Lab, name: &str, status: Value) -> Value {
    let answer = json!({"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status});
    let script = format!("echo \"$GREETING $KUBERNETES_EXEC_INFO\" >> {name}.runs\ncat <<'END'\n{answer}\nEND");
    json!({
        "apiVersion": EXEC_VERSION, "command": lab.script(name, &script), "interactiveMode": "Never",
        "env": [{"name": "GREETING", "value": "hello"}], "provideClusterInfo": true,
    })
}

#[test]
fn the_same_proxy_is_chosen() {
    let lab = quick_lab();
    let port = lab::unused_port();
    // No resolver asks for a name whose label is this long, so a direct connection fails on this computer.
    let name = format!("{}.corp.example", "a".repeat(70));
    // On Linux this address leads to loopback, although it is not a loopback address.
    let any = "0.0.0.0";
    let cases = [
        // The server's host, the variable that names the proxy, NO_PROXY, and whether the proxy is used.
        (&*name, "HTTPS_PROXY", "", true),
        (&name, "https_proxy", "other.example,", true),
        (&name, "HTTPS_PROXY without a scheme", "", true),
        (&name, "HTTP_PROXY", "", false),
        (&name, "ALL_PROXY", "", false),
        (&name, "HTTPS_PROXY", "corp.example", false),
        (&name, "HTTPS_PROXY", "a.example, *.CORP.example,", false),
        (&name, "HTTPS_PROXY", "orp.example", true),
        (&name, "HTTPS_PROXY", &name, false),
        (&name, "HTTPS_PROXY", &format!(".{name}"), true),
        (&name, "HTTPS_PROXY", &format!("corp.example:{port}"), false),
        (&name, "HTTPS_PROXY", "corp.example:443", true),
        (&name, "HTTPS_PROXY", "*", false),
        (&name, "proxy-url", "corp.example", true),
        (any, "HTTPS_PROXY", "10.0.0.0/8,nonsense/x", true),
        (any, "HTTPS_PROXY", "0.0.0.0/8", false),
        (any, "HTTPS_PROXY", &format!("{any}:{port}"), false),
        ("127.0.0.1", "HTTPS_PROXY", "", false),
        ("localhost", "HTTPS_PROXY", "", false),
        ("127.0.0.1", "proxy-url", "*", true),
    ];
    std::thread::scope(|scope| {
        for (index, (host, setting, no_proxy, is_used)) in cases.into_iter().enumerate() {
            let lab = &lab;
            scope.spawn(move || {
                let proxy = Proxy::start();
                let mut cluster = json!({"server": format!("https://{host}:{port}"), "tls-server-name": "localhost"});
                let (variable, value) = match setting.split_once(' ') {
                    Some((variable, _)) => (variable, proxy.url().replace("http://", "")),
                    None => (setting, proxy.url()),
                };
                if setting == "proxy-url" {
                    cluster[setting] = json!(value);
                }
                let used = both(lab, &format!("config-{index}"), cluster, json!({"token": "t"})).map(|program| {
                    program.env(variable, &value).env("NO_PROXY", no_proxy).run().exits(1);
                    !proxy.take_targets().is_empty()
                });
                assert_eq!(
                    used, [is_used; 2],
                    "kubectl and Bowline, for {host} with {setting} and NO_PROXY={no_proxy}"
                );
            });
        }
    });
}

#[test]
fn the_same_credential_is_sent() {
    let lab = quick_lab();
    let doorman = Doorman::start(&lab);
    lab.write("token", "from-file\n");
    lab.write("padded", "  from-file\r\n\r\n");
    lab.write("empty", "\n");
    let exec = plugin(&lab, "plugin", json!({"token": "from-plugin"}));
    let silent = plugin(&lab, "silent", json!({}));
    for (user, header) in [
        (json!({"token": "inline"}), Some("Bearer inline")),
        (json!({"tokenFile": "token"}), Some("Bearer from-file")),
        (json!({"tokenFile": "padded"}), Some("Bearer from-file")),
        (json!({"token": "inline", "tokenFile": "token"}), Some("Bearer from-file")),
        (json!({"token": "inline", "tokenFile": "absent"}), Some("Bearer inline")),
        (json!({"tokenFile": "absent"}), None),
        (json!({"tokenFile": "empty"}), None),
        (json!({"username": "me", "password": "pass"}), Some("Basic bWU6cGFzcw==")),
        (json!({"exec": exec}), Some("Bearer from-plugin")),
        (json!({"token": "", "exec": exec}), Some("Bearer from-plugin")),
        (json!({"token": "inline", "exec": exec}), Some("Bearer inline")),
        (json!({"exec": silent}), None),
        (json!({"auth-provider": {"name": "gcp", "config": {"access-token": "old"}}}), None),
    ] {
        let heard = both(&lab, "config", doorman.cluster(), user.clone()).map(|program| doorman.hears(program));
        assert_eq!(heard, [0, 1].map(|_| Vec::from_iter(header)), "kubectl and Bowline, for {user}");
    }
}

#[test]
fn no_token_goes_to_a_server_without_tls() {
    let lab = quick_lab();
    let seen = Arc::<Mutex<Vec<String>>>::default();
    let log = Arc::clone(&seen);
    lab.releases.server.intercept(move |request, _| {
        log.lock().unwrap().push(request.header("authorization").to_owned());
        Some(Reply::new(403, ""))
    });
    let cluster = json!({"server": format!("http://{}", lab.releases.address())});
    for program in both(&lab, "config", cluster, json!({"token": "inline"})) {
        program.run().exits(1);
        let seen = std::mem::take(&mut *seen.lock().unwrap());
        assert!(!seen.is_empty() && seen.iter().all(String::is_empty), "{seen:?}");
    }
}

#[test]
fn a_plugin_runs_once_is_told_the_same_and_may_give_a_certificate() {
    let lab = quick_lab();
    let api_server = lab.cluster("prod");
    let cluster = json!({"server": api_server.url(), "certificate-authority": "ca.crt"});
    // The authority's own certificate serves as that of a user without rights.
    let [certificate, key] = [lab.ca_file(), lab.ca_key_file()].map(|file| std::fs::read_to_string(file).unwrap());
    let status = json!({"clientCertificateData": certificate, "clientKeyData": key, "expirationTimestamp": "2999-01-01T00:00:00Z"});
    let [kubectl, program] = both(&lab, "config", cluster, json!({"exec": plugin(&lab, "plugin", status)}));
    kubectl.run().succeeds();
    program.run().fails(&["User \"Bowline lab\" cannot"]);
    let runs = std::fs::read_to_string(lab.folder().join("plugin.runs")).unwrap();
    let request = |line: &str| {
        let request: Value = serde_json::from_str(line.strip_prefix("hello ").unwrap()).unwrap();
        let fields = [
            "/kind",
            "/apiVersion",
            "/spec/interactive",
            "/spec/cluster/server",
            "/spec/cluster/certificate-authority-data",
        ];
        fields.map(|field| request.pointer(field).unwrap().clone())
    };
    assert!(
        matches!(&runs.lines().filter(|line| !line.is_empty()).map(request).collect::<Vec<_>>()[..], [first, second] if first == second),
        "{runs}"
    );
}

#[test]
fn a_plugin_that_fails_or_hangs_is_named_without_its_output() {
    let lab = quick_lab();
    let doorman = Doorman::start(&lab);
    let run = |command: &str, timeout: &str| {
        let exec = json!({"apiVersion": EXEC_VERSION, "command": command, "installHint": "ask the platform team"});
        let _ = both(&lab, "config", doorman.cluster(), json!({"exec": exec}));
        bowline(&lab, &format!("config --kubeconfig=config --timeout={timeout}")).run()
    };
    lab.script("bin/fails", "echo hunter2; echo session expired >&2; exit 3");
    lab.script("bin/hangs", "exec sleep 600");
    run("fails", "60s").fails(&["exec plugin failed", "session expired"]).never_shows("hunter2");
    run("absent", "60s").fails(&["`absent`", "ask the platform team"]);
    run("hangs", "2s").fails(&["exec plugin", "by hand"]);
}

fn id_token(expires: i64) -> String {
    format!("e30.{}.signature", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expires}).to_string()))
}

#[test]
fn kubectl_and_bowline_take_turns_with_refresh_tokens_that_work_once() {
    let lab = quick_lab();
    let (doorman, issuer) = (Doorman::start(&lab), lab.secure_releases());
    let (url, issued) = (format!("https://{}", issuer.address()), Mutex::new(0));
    let endpoint = format!("{url}/token");
    issuer.server.intercept(move |request, _| {
        let (mut issued, form) = (issued.lock().unwrap(), String::from_utf8_lossy(&request.body).into_owned());
        let has = |field: &str| form.split('&').any(|pair| pair == field);
        Some(if request.call.method == "GET" {
            Reply::json(200, json!({"token_endpoint": endpoint}))
        } else if has("client_id=kube") && has(&format!("refresh_token=refresh-{issued}")) {
            *issued += 1;
            let token = id_token(4_000_000_000 + *issued);
            Reply::json(
                200,
                json!({"access_token": "a", "id_token": token, "refresh_token": format!("refresh-{issued}")}),
            )
        } else {
            Reply::json(400, json!({"error": "invalid_grant"}))
        })
    });
    let settings = json!({
        "idp-issuer-url": url, "client-id": "kube", "id-token": id_token(1), "refresh-token": "refresh-0",
        "idp-certificate-authority-data": BASE64_STANDARD.encode(std::fs::read(lab.ca_file()).unwrap()),
    });
    let _ = both(&lab, "config", doorman.cluster(), json!({"auth-provider": {"name": "oidc", "config": settings}}));
    for (round, first) in [(1, 1), (2, 0), (3, 1)] {
        let (token, mut programs) = (id_token(4_000_000_000 + round), using(&lab, "config"));
        // The first refreshes the tokens, and the second finds them in the file.
        programs.rotate_left(first);
        assert_eq!(programs.map(|program| doorman.hears(program)), [0, 1].map(|_| [format!("Bearer {token}")]));
        let saved = std::fs::read_to_string(lab.folder().join("config")).unwrap();
        lab.write("config", saved.replace(&token, &id_token(1)));
    }
}
