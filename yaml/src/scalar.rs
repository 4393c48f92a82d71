//! What an unquoted scalar means to the Go libraries under kustomize and Kubernetes.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// The null, boolean or number that the text stands for, if any.
pub fn resolve(text: &str) -> Option<Value> {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" => Some(true.into()),
        "false" | "False" | "FALSE" => Some(false.into()),
        _ if text.starts_with('.') => float(text),
        _ if text.starts_with(|c: char| c.is_ascii_digit() || c == '+' || c == '-') => {
            let number = text.replace('_', "");
            integer(&number).or_else(|| float(&number))
        }
        _ => None,
    }
}

/// The booleans that only YAML 1.1 has.
pub fn old_boolean(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

/// Whether some reader would take the unquoted text for anything but a string.
pub fn is_ambiguous(text: &str) -> bool {
    static OLD_FLOAT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([-+]?[0-9][0-9_]*(:[0-5]?[0-9])+(\.[0-9_]*)?|[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN))$")
            .expect("the pattern is valid")
    });
    let could_be_old_float = || {
        text.trim_start_matches(['+', '-']).starts_with(|c: char| c == '.' || c.is_ascii_digit() && text.contains(':'))
    };
    resolve(text).is_some()
        || old_boolean(text).is_some()
        || timestamp(text).is_some()
        || could_be_old_float() && OLD_FLOAT.is_match(text)
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', ..] => (8, unsigned),
        _ => (10, unsigned),
    };
    let magnitude = u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))?;
    if text.starts_with('-') { 0i64.checked_sub_unsigned(magnitude).map(Value::from) } else { Some(magnitude.into()) }
}

/// Objects pass through JSON on their way to a cluster, and there `1.0` is `1`.
fn float(text: &str) -> Option<Value> {
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite())?;
    let whole = number.to_string();
    Some(whole.parse::<i64>().map(Value::from).or(whole.parse::<u64>().map(Value::from)).unwrap_or(number.into()))
}

/// A date or time in the RFC 3339 form that kustomize rewrites it to.
pub fn timestamp(text: &str) -> Option<String> {
    static TIMESTAMP: LazyLock<Regex> = LazyLock::new(|| {
        let date = "([0-9]{4})-([0-9]{1,2})-([0-9]{1,2})";
        let time = "([0-9]{1,2}):([0-9]{1,2}):([0-9]{1,2})(?:[.,]([0-9]{1,9})[0-9]*)?";
        Regex::new(&format!("^{date}(?:([Tt]| +){time}(Z|[-+][0-9]{{2}}:[0-9]{{2}})?)?$"))
            .expect("the pattern is valid")
    });
    if !matches!(text.as_bytes(), [b'0'..=b'9', _, _, _, b'-', ..]) {
        return None;
    }
    let captures = TIMESTAMP.captures(text)?;
    let part = |index| captures.get(index).map_or("", |part| part.as_str());
    let [month, day, hour, minute, second] = [2, 3, 5, 6, 7].map(|index| part(index).parse().unwrap_or(0));
    let moment = jiff::civil::DateTime::new(part(1).parse().ok()?, month, day, hour, minute, second, 0).ok()?;
    if part(4).eq_ignore_ascii_case("t") == part(9).is_empty() {
        return None;
    }
    let fraction = format!(".{}", part(8));
    let zone = if matches!(part(9), "" | "+00:00" | "-00:00") { "Z" } else { part(9) };
    Some(format!("{moment}{}{zone}", fraction.trim_end_matches('0').trim_end_matches('.')))
}
