//! Takes out of a URL what often holds a token: its login, its query and its fragment.

/// A value that is a URL or `NAME=URL`, in a form that is safe to print. Any other value stays as it is.
pub fn without_secrets(value: &str) -> String {
    let Some((start, rest)) = value.split_once("://") else { return value.to_owned() };
    let scheme = start.rsplit('=').next().unwrap_or_default().trim_start();
    if scheme.is_empty() || !scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c)) {
        return value.to_owned();
    }

    let authority_end = rest.find(['/', '?', '#']).unwrap_or(rest.len());
    // A password with a bare `/`, `?` or `#` makes the authority end early. A parser then takes it for a port, or fails.
    let may_hide_login = rest[..authority_end].contains(':');
    let search_end = if may_hide_login { rest.find("@sha256:").unwrap_or(rest.len()) } else { authority_end };
    let (login, place) = rest.split_at(rest[..search_end].rfind('@').map_or(0, |at| at + 1));
    if scheme.contains("ssh") {
        // Over SSH the user's name is no secret, and Git gives `?` and `#` no meaning.
        let user = login.split([':', '@']).next().filter(|user| !user.is_empty());
        return format!("{start}://{}{place}", user.map(|user| format!("{user}@")).unwrap_or_default());
    }
    if login.contains(['?', '#']) {
        // The `@` may as well be part of a query, so nothing after it is known to be safe.
        return format!("{start}://…");
    }
    format!("{start}://{}", place.split(['?', '#']).next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_no_secret_stays() {
        for value in [
            "ssh://git@host:2222/a/c#.git",
            "git@host:a/b",
            "https://host/@scope/file.yaml",
            "oci://host:5000/name@sha256:abc",
            "see https://host/a?b",
            "name=https://host:8443/a",
        ] {
            assert_eq!(without_secrets(value), value);
        }
    }

    #[test]
    fn no_character_in_a_password_or_a_query_lets_it_show() {
        let pieces = ["Z", "7", ",", "/", "?", "#", "@", ":", "%", "=", " ", "\\", "é", "://"];
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..5000 {
            let secret: String = (0..random.usize(1..6)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            for start in ["https", "HTTP", "a=https", "oci", "socks5"] {
                for rest in
                    [format!("me:{secret}@host/a"), format!("host/a?key={secret}"), format!("host:1/a#{secret}")]
                {
                    let shown = without_secrets(&format!("{start}://{rest}"));
                    let place = shown.strip_prefix(start).unwrap();
                    assert!(["://host/a", "://host:1/a", "://…"].contains(&place), "{rest} shows as {shown}");
                }
            }
        }
    }
}
