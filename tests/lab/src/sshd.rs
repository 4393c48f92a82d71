//! A real OpenSSH server in front of bare repositories, with its defaults, penalties for failed logins included.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use crate::process::{Daemon, text, unused_port, write_private};
use crate::workspace::Workspace;
use crate::{Repository, SshKey, tools};

/// As root, sshd wants an account and a folder of its own. They are made in a mount namespace that only it sees.
const WITH_ACCOUNTS: &str =
    r#"mount --bind passwd /etc/passwd && mount -t tmpfs -o mode=755 none /var && mkdir /var/empty && exec "$@""#;

/// A running OpenSSH server.
pub struct Sshd {
    _daemon: Daemon,
    user: String,
    port: u16,
    folder: PathBuf,
    _workspace: Arc<Workspace>,
}

impl Sshd {
    pub(crate) fn start(workspace: &Arc<Workspace>, key_types: &[&str], settings: &str) -> Self {
        let (folder, port) = (workspace.server_folder("sshd"), unused_port());
        let home = folder.display();
        let host_key =
            |kind: &&str| format!("HostKey {}\n", SshKey::generate(folder.join(kind), kind, "").file.display());
        // Apart from `settings`, these only keep the server to loopback and away from the user's own files.
        let config = format!(
            "ListenAddress 127.0.0.1:{port}\nPidFile none\nAuthorizedKeysFile {home}/authorized_keys\nStrictModes no\n\
             PermitUserRC no\nSetEnv HOME={home} GIT_CONFIG_NOSYSTEM=1 PATH={}:/usr/bin:/bin\n{}{settings}\n",
            tools::tool("").display(),
            key_types.iter().map(host_key).collect::<String>(),
        );
        write_private(&folder.join("sshd_config"), config);
        write_private(&folder.join("authorized_keys"), "");

        let (mut command, user) = if rustix::process::geteuid().is_root() {
            let accounts = format!("git:x:0:0::{home}:/bin/sh\nsshd:x:65534:65534::/var/empty:/bin/false\n");
            write_private(&folder.join("passwd"), accounts);
            let mut command = tools::sealed(Path::new("unshare"));
            command.args(["--mount", "sh", "-c", WITH_ACCOUNTS, "sh"]).arg(tools::tool("sshd"));
            (command, "git".to_owned())
        } else {
            (tools::command("sshd"), text(Command::new("id").arg("-un")).trim().to_owned())
        };
        command.args(["-D", "-e", "-f"]).arg(folder.join("sshd_config"));
        let log = folder.join("sshd.log");
        let mut daemon = Daemon::run(&command, &folder, log.clone());
        // A probe that connects would earn a penalty.
        daemon.wait_until_ready(|| fs::read_to_string(&log).is_ok_and(|text| text.contains("Server listening")));
        Self { _daemon: daemon, user, port, folder, _workspace: Arc::clone(workspace) }
    }

    /// Creates an empty repository, and returns it with its URL.
    pub fn create(&self, name: &str) -> (Repository, String) {
        let folder = self.folder.join(format!("{name}.git"));
        let url = format!("ssh://{}@localhost:{}{}", self.user, self.port, folder.display());
        (Repository::create(folder, "main"), url)
    }

    /// Lets a public key log in.
    pub fn authorize(&self, key: &str) {
        let file = OpenOptions::new().append(true).open(self.folder.join("authorized_keys"));
        file.and_then(|mut file| writeln!(file, "{key}")).expect("the lab owns its folder");
    }

    /// The host key of one of the types that the server was started with, as `TYPE BASE64`.
    pub fn host_key(&self, key_type: &str) -> String {
        let line = fs::read_to_string(self.folder.join(format!("{key_type}.pub"))).expect("the server has such a key");
        crate::host::without_comment(&line)
    }

    /// The server's name as `known_hosts` spells it.
    pub fn known_hosts_name(&self) -> String {
        format!("[localhost]:{}", self.port)
    }

    /// What the server has logged so far.
    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.join("sshd.log")).expect("the server has a log")
    }
}
