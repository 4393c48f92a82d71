//! Finds the documents, comments and CRDs in YAML text without parsing it.

/// Cuts the text before each `---` line. Comments at the very top go with the first document.
pub fn split(text: &str) -> Vec<&str> {
    let mut pieces = Vec::new();
    let mut start = 0;
    let is_preamble = |line: &str| line.starts_with('%') || is_blank_or_comment(line);
    for newline in memchr::memmem::find_iter(text.as_bytes(), "\n---") {
        let cut = newline + 1;
        let piece = &text[start..cut];
        if is_document_start(&text[cut..]) && (start > 0 || !without_byte_order_mark(piece).lines().all(is_preamble)) {
            pieces.push(piece);
            start = cut;
        }
    }
    pieces.extend(text.get(start..).filter(|rest| !rest.is_empty()));
    pieces
}

pub fn is_blank_or_comment(line: &str) -> bool {
    matches!(line.trim_start().chars().next(), None | Some('#'))
}

pub fn is_document_start(text: &str) -> bool {
    text.strip_prefix("---").is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t', '\r', '\n']))
}

pub fn without_byte_order_mark(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

/// Tells a CRD by a top-level line, without parsing it.
pub fn is_crd(document: &str) -> bool {
    let kind = document.lines().find_map(|line| line.strip_prefix("kind:"));
    kind.is_some_and(|kind| kind.trim().trim_matches(['"', '\'']) == "CustomResourceDefinition")
}

/// Cuts a CRD before its `spec`. For any other document the second part is empty.
pub fn split_off_crd_body(document: &str) -> (&str, &str) {
    match document.find("\nspec:\n").map(|at| document.split_at(at + 1)) {
        Some((head, body)) if is_crd(head) && head.contains("\nmetadata:") && body.ends_with('\n') => (head, body),
        _ => (document, ""),
    }
}
