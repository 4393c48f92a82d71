//! The commit's author and signing key, checked before anything is written.

use std::sync::Arc;

use super::invocation::Invocation;
use crate::credentials::{KeyPair, Signer};
use crate::error::{Context, Error, Result};
use crate::plan::Authorship;
use crate::settings::{MAX_SMALL_FILE_BYTES, Request, chosen, is_on, read_file, read_text};

const DEFAULT_NAME: &str = "Flux";
/// flux leaves the address empty, which libgit2 refuses.
const DEFAULT_EMAIL: &str = "flux@noreply.invalid";
const MAX_KEY_RING_BYTES: usize = 16 << 20;

pub fn authorship(invocation: &Invocation, request: &Request) -> Result<Authorship> {
    let flags = &request.options.commit;
    let configured = || {
        git2::Config::open_default()
            .and_then(|config| config.get_string("user.email"))
            .ok()
            .filter(|email| !email.is_empty())
    };
    let name = chosen(&flags.author_name).map_or(DEFAULT_NAME, String::as_str).to_owned();
    let email = chosen(&flags.author_email).cloned().or_else(configured).unwrap_or(DEFAULT_EMAIL.to_owned());
    if git2::Signature::now(&name, &email).is_err() || format!("{name}{email}").contains(char::is_control) {
        return Err(Error::usage("Git does not take this author")
            .hint("leave `<`, `>` and line breaks out of `--author-name` and `--author-email`"));
    }
    let (message, appendix) = (chosen(&flags.commit_message).cloned(), chosen(&flags.commit_message_appendix).cloned());
    Ok(Authorship { name, email, message, appendix, signer: signer(invocation, request)?.map(Arc::new) })
}

fn signer(invocation: &Invocation, request: &Request) -> Result<Option<Signer>> {
    let flags = &request.options.commit;
    if let Some(path) = chosen(&flags.gpg_key_ring) {
        let ring = read_file(path, "--gpg-key-ring", MAX_KEY_RING_BYTES)?;
        let (id, passphrase) =
            (chosen(&flags.gpg_key_id).map(String::as_str), flags.gpg_passphrase.as_ref().map(|text| &text.0));
        return Signer::openpgp(&ring, id, passphrase).context("cannot sign with `--gpg-key-ring`").map(Some);
    }
    if chosen(&flags.gpg_key_id).is_some() {
        return Err(Error::usage("`--gpg-key-id` needs a key ring")
            .hint("add `--gpg-key-ring=FILE`, from `gpg --export-secret-keys`"));
    }
    let key = if let Some(path) = chosen(&flags.ssh_signing_key_file) {
        let text = read_text(path, "--ssh-signing-key-file", MAX_SMALL_FILE_BYTES)?;
        let passphrase = match &flags.ssh_signing_password {
            None if KeyPair::is_encrypted(&text) => invocation.terminal.ask_secret("Passphrase of the signing key")?,
            given => given.as_ref().map(|text| text.0.clone()),
        };
        KeyPair::parse(&text, passphrase.as_ref())
            .context("cannot sign with `--ssh-signing-key-file`")
            .hint("its passphrase goes in `--ssh-signing-password`")?
    } else if is_on(flags.ssh_signing_reuse_private_key) {
        let missing =
            || Error::usage("`--ssh-signing-reuse-private-key` has no key to reuse").hint("add `--private-key-file`");
        request.inputs.private_key.clone().ok_or_else(missing)?
    } else {
        return Ok(None);
    };
    Signer::ssh(key).map(Some)
}
