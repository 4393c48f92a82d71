//! Shell patterns as Go's libraries read them: `*`, `?`, `[a-z]`, `[^a-z]` and a backslash that escapes.

/// Whether the pattern matches the whole text. A malformed pattern matches nothing.
pub fn matches(pattern: &str, text: &str) -> bool {
    // Nearly every try fails at once on the last character, unless the pattern's is special.
    if let (Some(last), Some(found)) = (pattern.as_bytes().last(), text.as_bytes().last())
        && last.is_ascii_alphanumeric()
        && last != found
    {
        return false;
    }
    let (mut pattern, mut text) = (pattern, text);
    // Where to go on if what follows the latest star does not fit.
    let mut retry = None;
    loop {
        if let Some(rest) = pattern.strip_prefix('*') {
            (pattern, retry) = (rest, Some((rest, text)));
            continue;
        }
        let mut letters = text.chars();
        let Some(letter) = letters.next() else { return pattern.is_empty() };
        (pattern, text) = match (after_one(pattern, letter), retry) {
            (Some(rest), _) => (rest, letters.as_str()),
            (None, Some((after_star, from))) => {
                let later = &from[from.ceil_char_boundary(1)..];
                retry = Some((after_star, later));
                (after_star, later)
            }
            (None, None) => return false,
        };
    }
}

/// The rest of the pattern, if its first element matches the letter.
fn after_one(pattern: &str, letter: char) -> Option<&str> {
    let mut rest = pattern.chars();
    let is_match = match rest.next()? {
        '?' => true,
        '\\' => rest.next()? == letter,
        '[' => {
            let is_negated = rest.as_str().starts_with('^');
            let mut is_inside = false;
            let bound = |rest: &mut std::str::Chars<'_>| match rest.next()? {
                '\\' => rest.next(),
                '-' | ']' => None,
                bound => Some(bound),
            };
            if is_negated {
                rest.next();
            }
            loop {
                let low = bound(&mut rest)?;
                let high =
                    if rest.as_str().starts_with('-') { rest.next().and_then(|_| bound(&mut rest))? } else { low };
                is_inside |= (low..=high).contains(&letter);
                if rest.as_str().starts_with(']') {
                    rest.next();
                    break is_inside != is_negated;
                }
            }
        }
        own => own == letter,
    };
    is_match.then_some(rest.as_str())
}

/// Matches a path name by name, where `**` stands for any number of folders.
pub fn matches_path(pattern: &str, path: &str) -> bool {
    let names: Vec<&str> = path.split('/').collect();
    // The numbers of names that the pattern so far can have used up.
    let mut reached = vec![0];
    for part in pattern.split('/') {
        reached = match (part, reached.first()) {
            ("**", Some(&least)) => (least..=names.len()).collect(),
            _ => reached
                .into_iter()
                .filter(|at| names.get(*at).is_some_and(|name| matches(part, name)))
                .map(|at| at + 1)
                .collect(),
        };
    }
    reached.contains(&names.len())
}
