//! Opens a key in OpenSSL's old encrypted PEM, as `ssh-keygen -m PEM` writes it. The SSH library does so only for RSA.

use aws_lc_rs::cipher::{AES_128, AES_256, DecryptionContext, PaddedBlockDecryptingKey, UnboundCipherKey};
use base64::prelude::{BASE64_STANDARD, Engine};

/// The same key as plain PEM, unless the text is in another form or the passphrase is plainly wrong.
pub fn decrypted(text: &str, passphrase: &str) -> Option<String> {
    let (cipher, vector) = text.lines().find_map(|line| line.strip_prefix("DEK-Info: "))?.split_once(',')?;
    let (algorithm, key_bytes) = match cipher {
        "AES-128-CBC" => (&AES_128, 16),
        "AES-256-CBC" => (&AES_256, 32),
        _ => return None,
    };
    let vector: [u8; 16] = hex::decode(vector).ok()?.try_into().ok()?;
    // The format derives the key by chaining MD5, salted with half of the vector.
    let round = |earlier: &[u8]| md5::compute([earlier, passphrase.as_bytes(), &vector[..8]].concat()).0;
    let key = [round(&[]), round(&round(&[]))].concat();
    let key = PaddedBlockDecryptingKey::cbc_pkcs7(UnboundCipherKey::new(algorithm, &key[..key_bytes]).ok()?).ok()?;

    let (frame, body): (Vec<&str>, Vec<&str>) =
        text.lines().filter(|line| !line.contains(':')).partition(|line| line.starts_with("-----"));
    let mut body = BASE64_STANDARD.decode(body.concat()).ok()?;
    let plain = key.decrypt(&mut body, DecryptionContext::Iv128(vector.into())).ok()?;
    Some(format!("{}\n{}\n{}\n", frame.iter().rev().nth(1)?, BASE64_STANDARD.encode(plain), frame.last()?))
}
