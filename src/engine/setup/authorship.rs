//! The commit's author, message and signing key, checked before anything is written.

use std::sync::Arc;

use super::inputs::MAX_SMALL_FILE_BYTES;
use crate::credentials::{KeyPair, Signer};
use crate::engine::session::Session;
use crate::error::{Context, Error, Result};
use crate::git::CommitSpec;
use crate::manifests::ClusterRequest;
use crate::settings::OptionId;
use crate::settings::{chosen, is_on};
use crate::text::text;

const DEFAULT_NAME: &str = "Flux";
/// flux leaves the address empty, which libgit2 refuses.
const DEFAULT_EMAIL: &str = "flux@noreply.invalid";
const MAX_KEY_RING_BYTES: usize = 16 << 20;

/// Who commits, and in what words.
#[derive(Clone)]
pub struct Authorship {
    pub name: String,
    pub email: String,
    pub message: Option<String>,
    pub appendix: Option<String>,
    pub signer: Option<Arc<Signer>>,
}

impl Authorship {
    pub fn commit(&self, default_message: &str) -> CommitSpec {
        let paragraphs = [Some(self.message.as_deref().unwrap_or(default_message)), self.appendix.as_deref()];
        let paragraphs: Vec<&str> = paragraphs.into_iter().flatten().map(str::trim_end).collect();
        CommitSpec {
            author_name: self.name.clone(),
            author_email: self.email.clone(),
            message: paragraphs.join("\n\n") + "\n",
            signer: self.signer.clone(),
        }
    }

    pub fn new(session: &Session, request: &ClusterRequest) -> Result<Self> {
        let options = &request.options.commit;
        let name = chosen(&options.author_name).map_or(DEFAULT_NAME, String::as_str).to_owned();
        let email = chosen(&options.author_email)
            .or(session.environment.author_email.as_ref())
            .cloned()
            .unwrap_or(DEFAULT_EMAIL.to_owned());
        if git2::Signature::now(&name, &email).is_err() || format!("{name}{email}").contains(char::is_control) {
            return Err(Error::usage("Git does not take this author").hint(
                text!("leave `<`, `>` and line breaks out of {AuthorName} and {AuthorEmail}"; AuthorName, AuthorEmail),
            ));
        }
        let (message, appendix) =
            (chosen(&options.commit_message).cloned(), chosen(&options.commit_message_appendix).cloned());
        Ok(Self { name, email, message, appendix, signer: signer(session, request)?.map(Arc::new) })
    }
}

fn signer(session: &Session, request: &ClusterRequest) -> Result<Option<Signer>> {
    let options = &request.options.commit;
    if let Some(file) = chosen(&options.gpg_key_ring) {
        let ring = file.bytes(OptionId::GpgKeyRing, MAX_KEY_RING_BYTES)?;
        let (id, passphrase) =
            (chosen(&options.gpg_key_id).map(String::as_str), options.gpg_passphrase.as_ref().map(|text| &text.0));
        return Signer::openpgp(&ring, id, passphrase)
            .context(text!("cannot sign with {GpgKeyRing}"; GpgKeyRing))
            .map(Some);
    }
    if chosen(&options.gpg_key_id).is_some() {
        return Err(Error::usage(text!("{GpgKeyId} needs a key ring"; GpgKeyId))
            .hint(text!("add {GpgKeyRing}, from `gpg --export-secret-keys`"; GpgKeyRing = "FILE")));
    }
    let key = if let Some(file) = chosen(&options.ssh_signing_key_file) {
        let text = file.text(OptionId::SshSigningKeyFile, MAX_SMALL_FILE_BYTES)?;
        let passphrase = match &options.ssh_signing_password {
            None if KeyPair::is_encrypted(&text) => session.dialogue.ask_secret("Passphrase of the signing key")?,
            given => given.as_ref().map(|text| text.0.clone()),
        };
        KeyPair::parse(&text, passphrase.as_ref())
            .context(text!("cannot sign with {SshSigningKeyFile}"; SshSigningKeyFile))
            .hint(text!("its passphrase goes in {SshSigningPassword}"; SshSigningPassword))?
    } else if is_on(options.ssh_signing_reuse_private_key) {
        let missing = || {
            Error::usage(text!("{SshSigningReusePrivateKey} has no key to reuse"; SshSigningReusePrivateKey))
                .hint(text!("add {PrivateKeyFile}"; PrivateKeyFile))
        };
        request.inputs.private_key.clone().ok_or_else(missing)?
    } else {
        return Ok(None);
    };
    Signer::ssh(key).map(Some)
}
