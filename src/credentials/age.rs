//! The public halves of age keys.

use aws_lc_rs::agreement::{PrivateKey, X25519};
use bech32::{Bech32, Hrp};
use secrecy::{ExposeSecret, SecretString};

/// The recipient of each key in a key file, or `None` if one is of a kind whose recipient Bowline cannot work out.
pub fn recipients(file: &SecretString) -> Option<Vec<String>> {
    let recipient = |line: &str| {
        let (_, bytes) = bech32::decode(line).ok().filter(|(prefix, _)| prefix.to_lowercase() == "age-secret-key-")?;
        let public = PrivateKey::from_private_key(&X25519, &bytes).ok()?.compute_public_key().ok()?;
        bech32::encode::<Bech32>(Hrp::parse_unchecked("age"), public.as_ref()).ok()
    };
    file.expose_secret().lines().map(str::trim).filter(|line| line.starts_with("AGE-")).map(recipient).collect()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn the_recipient_is_the_one_that_age_prints() {
        let file = std::process::Command::new(lab::tool("age-keygen")).output().unwrap().stdout;
        let file = String::from_utf8(file).unwrap();
        let printed = file.lines().find_map(|line| line.strip_prefix("# public key: ")).unwrap().to_owned();
        assert_eq!(recipients(&file.as_str().into()), Some(vec![printed]));
        assert_eq!(recipients(&format!("{file}AGE-PLUGIN-1QQ\n").into()), None);
    }
}
