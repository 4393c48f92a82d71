//! Keys made by the real `ssh-keygen`, `age-keygen` and `gpg`, and a real `ssh-agent`.

use std::fs;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::host::without_comment;
use crate::process::{Daemon, text, try_output, try_text};
use crate::{Repository, tools};

/// An SSH key pair on disk.
pub struct SshKey {
    pub file: PathBuf,
    /// `TYPE BASE64`, without a comment.
    pub public: String,
}

impl SshKey {
    /// Makes a key of a type that `ssh-keygen -t` knows; an empty passphrase leaves it unencrypted.
    pub fn generate(file: PathBuf, algorithm: &str, passphrase: &str) -> Self {
        let size: &[&str] = if algorithm == "rsa" { &["-b", "2048", "-m", "PEM"] } else { &["-a", "1"] };
        text(tools::command("ssh-keygen").args(["-q", "-t", algorithm, "-N", passphrase, "-f"]).arg(&file).args(size));
        let public = fs::read_to_string(file.with_added_extension("pub")).expect("ssh-keygen wrote the public half");
        Self { file, public: without_comment(&public) }
    }

    /// The fingerprint, as `SHA256:...`.
    pub fn fingerprint(&self) -> String {
        let line = text(tools::command("ssh-keygen").arg("-lf").arg(self.file.with_added_extension("pub")));
        line.split(' ').nth(1).expect("the fingerprint follows the size").to_owned()
    }

    /// Whether `git verify-commit` finds the branch's tip signed by this key.
    pub fn has_signed(&self, repository: &Repository) -> bool {
        let signers = self.file.with_added_extension("signers");
        fs::write(&signers, format!("* {}\n", self.public)).expect("the lab owns its folder");
        let setting = format!("gpg.ssh.allowedSignersFile={}", signers.display());
        try_text(repository.command().args(["-c", &setting, "verify-commit", repository.branch()])).is_ok()
    }

    pub(crate) fn public_pem(&self) -> String {
        text(tools::command("ssh-keygen").args(["-e", "-m", "PKCS8", "-f"]).arg(self.file.with_added_extension("pub")))
    }
}

/// An age key on disk.
pub struct AgeKey {
    /// The line that starts with `AGE-SECRET-KEY-`.
    pub secret: String,
    recipient: String,
}

impl AgeKey {
    /// Makes a key, and saves it as `age-keygen` does.
    pub fn generate(file: &Path) -> Self {
        text(tools::command("age-keygen").arg("--output").arg(file));
        let saved = fs::read_to_string(file).expect("age-keygen wrote the key");
        let word = |prefix: &str| saved.split_whitespace().find(|word| word.starts_with(prefix)).map(str::to_owned);
        let (secret, recipient) = word("AGE-SECRET-KEY-").zip(word("age1")).expect("the file has both halves");
        Self { secret, recipient }
    }

    /// A Secret's manifest, with its values encrypted by the real `sops`.
    pub fn encrypt(&self, manifest: &str) -> String {
        let mut sops = tools::command("sops");
        sops.args(["encrypt", "--filename-override=secret.yaml", "--encrypted-regex=^(data|stringData)$", "--age"]);
        let encrypted = try_output(sops.arg(&self.recipient), manifest.as_bytes()).expect("sops encrypts");
        String::from_utf8(encrypted).expect("sops writes text")
    }
}

/// An `ssh-agent` that holds one key.
pub struct SshAgent {
    _daemon: Daemon,
    folder: TempDir,
}

impl SshAgent {
    /// Starts an agent and adds `key`, which has no passphrase.
    pub fn holding(key: &SshKey) -> Self {
        let folder = TempDir::new().expect("a temporary folder");
        let socket = folder.path().join("agent");
        let mut daemon = Daemon::start("ssh-agent", folder.path(), &["-D".into(), format!("-a{}", socket.display())]);
        daemon.wait_until_ready(|| UnixStream::connect(&socket).is_ok());
        text(tools::command("ssh-add").env("SSH_AUTH_SOCK", &socket).arg(&key.file));
        Self { _daemon: daemon, folder }
    }

    /// The value for `SSH_AUTH_SOCK`.
    pub fn socket(&self) -> PathBuf {
        self.folder.path().join("agent")
    }
}

/// A GnuPG home with one primary key, which can certify but not sign.
pub struct Keyring {
    home: TempDir,
    passphrase: String,
}

impl Keyring {
    /// Makes the primary key for `email`.
    pub fn generate(email: &str, passphrase: &str) -> Self {
        let keyring = Self { home: TempDir::new().expect("a temporary folder"), passphrase: passphrase.to_owned() };
        // The agent otherwise spends seconds on calibrating and deriving keys from the passphrase.
        fs::write(keyring.home.path().join("gpg-agent.conf"), "s2k-count 65536\n").expect("the lab owns its folder");
        text(keyring.gpg().args(["--quick-generate-key", email, "ed25519", "cert", "never"]));
        keyring
    }

    /// The value for `GNUPGHOME`.
    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// Adds a subkey that can sign, and returns its fingerprint.
    pub fn add_signing_subkey(&self) -> String {
        text(self.gpg().args(["--quick-add-key", &self.fingerprints()[0], "ed25519", "sign", "never"]));
        self.fingerprints().pop().expect("the subkey is listed last")
    }

    /// Writes the secret keys in binary form, as `gpg --export-secret-keys` does.
    pub fn export(&self, file: &Path) {
        let keys = try_output(self.gpg().arg("--export-secret-keys"), b"").expect("gpg exports its own keys");
        fs::write(file, keys).expect("the lab owns its folder");
    }

    /// The fingerprint of the key that signed the branch's tip, if `git verify-commit` accepts the signature.
    pub fn signer_of(&self, repository: &Repository) -> Option<String> {
        let git = |arguments: &[&str]| {
            try_text(repository.command().env("GNUPGHOME", self.home.path()).args(arguments).arg(repository.branch()))
        };
        git(&["verify-commit"]).and_then(|_| git(&["log", "-1", "--format=format:%GF"])).ok()
    }

    fn fingerprints(&self) -> Vec<String> {
        let listing = text(self.gpg().args(["--list-keys", "--with-colons"]));
        listing.lines().filter_map(|line| line.strip_prefix("fpr")).map(|line| line.replace(':', "")).collect()
    }

    fn gpg(&self) -> Command {
        let mut command = tools::command("gpg");
        command.env("GNUPGHOME", self.home.path());
        command.args(["--batch", "--pinentry-mode=loopback", "--passphrase", &self.passphrase]);
        command
    }
}

impl Drop for Keyring {
    fn drop(&mut self) {
        let _ = try_text(tools::command("gpgconf").env("GNUPGHOME", self.home.path()).args(["--kill", "all"]));
    }
}
