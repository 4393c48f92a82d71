//! Tests of reading, printing and editing, and the generator of awkward values that other tests share.

use fastrand::Rng;
use serde_json::{Value, json};

use super::*;

/// Text made of pieces that YAML gives a meaning to.
pub fn awkward_text(random: &mut Rng) -> String {
    const PIECES: &str = "a¦word ¦some longer words ¦ ¦  ¦\n¦\n\n¦\t¦\r¦:¦: ¦#¦ #¦-¦- ¦---¦...¦?¦\
        '¦\"¦\\¦[¦]¦{¦,¦&¦*¦!¦|¦>¦%¦@¦`¦~¦=¦\
        0¦1¦7¦9¦_¦.¦e¦+¦0x¦yes¦N¦null¦true¦.inf¦1:30¦\
        2001-02-03¦T04:05:06Z¦é¦日本¦😀¦\u{a0}¦\u{1b}¦\0";
    let pieces: Vec<&str> = PIECES.split('¦').collect();
    let (count, choices) = match random.usize(..5) {
        0 => (random.usize(..40), 5),
        1 => (random.usize(..30), 7),
        2 => (random.usize(..60), pieces.len()),
        _ => (random.usize(..4), pieces.len()),
    };
    let mut piece = || {
        let choices = if random.usize(..20) == 0 { pieces.len() } else { choices };
        pieces[random.usize(..choices)]
    };
    (0..count).map(|_| piece()).collect()
}

/// A tree of awkward text, numbers and empty collections.
pub fn awkward_value(random: &mut Rng, depth: usize) -> Value {
    match random.usize(..if depth == 0 { 6 } else { 10 }) {
        0 => [json!(null), json!(true), json!(-7), json!(u64::MAX), json!(0.25), json!(1.5e-7), json!(12345678.5)]
            [random.usize(..7)]
        .clone(),
        1..6 => awkward_text(random).into(),
        6 | 7 => (0..random.usize(..4)).map(|_| awkward_value(random, depth - 1)).collect(),
        _ => (0..random.usize(..4)).map(|_| (awkward_text(random), awkward_value(random, depth - 1))).collect(),
    }
}

fn one(text: &str) -> Value {
    let mut found = documents(text, "test").unwrap_or_else(|error| panic!("{error}\n{text}"));
    assert_eq!(found.len(), 1, "{text}");
    found.remove(0)
}

fn failure(text: &str) -> String {
    documents(text, "a.yaml").unwrap_err().to_string()
}

#[test]
fn files_read_the_same_however_they_were_saved() {
    let clean = "# top\n---\na: &shared {b: 1, c: 2}\nd:\n  c: 3\n  <<: *shared\ne: |\n  x\n  y\n\
        ---\n---\n# none\n---\nf: []\n";
    let expected = [json!({"a": {"b": 1, "c": 2}, "d": {"b": 1, "c": 3}, "e": "x\ny\n"}), json!({"f": []})];
    for text in [clean.to_owned(), format!("\u{feff}{}", clean.replace('\n', "\r\n"))] {
        assert_eq!(documents(&text, "test").unwrap(), expected);
        assert_eq!(split(&text).len(), 4);
        assert_eq!(split(&text).concat(), text);
    }
}

#[test]
fn only_the_old_dialect_reads_yes_as_true() {
    let text = "[yes, 'yes', 0644, 1e3, 2001-02-03]";
    assert_eq!(one(text), json!(["yes", "yes", 420, 1000, "2001-02-03T00:00:00Z"]));
    assert_eq!(documents_with_old_booleans(text, "").unwrap(), [json!([true, "yes", 420, 1000, "2001-02-03"])]);
}

#[test]
fn errors_name_the_line_and_never_a_value() {
    for second_line in ["a: hunter2", "b: \"hunter2", "b: *hunter2", "b: hunter2: x", "b: @hunter2", "<<: hunter2"] {
        let message = failure(&format!("a: hunter2\n{second_line}"));
        assert!(message.starts_with("a.yaml, line ") && !message.contains("hunter2"), "{message}");
    }
    assert!(failure("a: 1\nb: 2\na: 3\n").starts_with("a.yaml, line 3: duplicate key `a`"));
}

#[test]
fn input_past_a_limit_is_refused() {
    let levels = (1..30).map(|level| format!("k{level}: &k{level} [{}]\n", format!("*k{}, ", level - 1).repeat(9)));
    assert!(failure(&format!("k0: &k0 x\n{}", levels.collect::<String>())).contains("aliases expand"));
    assert!(
        failure(&format!("a: &a {}\nb: [{}]", "x".repeat(100_000), "*a, ".repeat(1000))).contains("aliases expand")
    );
    let chain: String = (1..200).map(|level| format!("k{level}: &k{level} [*k{}]\n", level - 1)).collect();
    for deep in ["[".repeat(100_000), "- ".repeat(100_000), format!("k0: &k0 x\n{chain}")] {
        assert!(failure(&deep).contains("nesting"));
    }
    assert!(failure("a: &a [*a]").contains("its own anchor"));
    assert!(failure(&" ".repeat(MAX_MANIFEST_BYTES + 1)).contains("64 MiB"));
}

#[test]
fn whatever_is_printed_reads_back() {
    let mut random = Rng::with_seed(1);
    for _ in 0..3000 {
        let odd = ["<<", "\u{85}", "a\u{2028} b", "\u{feff}a", "\u{7f}"][random.usize(..5)];
        let values = [json!({"a": awkward_value(&mut random, 3), odd: odd}), awkward_text(&mut random).into()];
        let text = emit_all(&values);
        assert_eq!(documents(&text, "test").as_deref(), Ok(&values[..]), "{text}");
        assert_eq!(split(&text).len(), 2, "{text}");
    }
}

#[test]
fn arbitrary_text_never_panics() {
    let mut random = Rng::with_seed(2);
    for _ in 0..5000 {
        let text = format!("a: {}", awkward_text(&mut random));
        assert_eq!(split(&text).concat(), text);
        if let Ok(edited) = add_entry(&text, "b", "c") {
            assert_eq!(one(&edited)["b"], json!(["c"]), "{text:?}");
        }
    }
}

#[test]
fn set_touches_only_its_field() {
    let text = "# top\n---\nspec:\n    # often\n    interval: 1m  # why\n\n    url: 'x'\n# end\n";
    let cases = [
        (&["spec", "interval"][..], Some(json!("2m")), text.replace("1m", "2m")),
        (&["spec", "url"], Some(json!("x")), text.to_owned()),
        (&["spec", "url"], None, text.replace("    url: 'x'\n", "")),
        (&["spec", "no", "such"], None, text.to_owned()),
        (&["spec", "ref", "tag"], Some(json!("1")), text.replace("why\n", "why\n    ref:\n      tag: \"1\"\n")),
        (&["kind"], Some(json!("A")), text.replace("spec:", "kind: A\nspec:")),
    ];
    for (path, value, expected) in cases {
        assert_eq!(set(text, path, value.as_ref()).unwrap(), expected);
        let saved_on_windows = |text: &str| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
        assert_eq!(set(&saved_on_windows(text), path, value.as_ref()).unwrap(), saved_on_windows(&expected));
    }
    assert_eq!(set("z: 1\na: 1\n", &["m"], Some(&json!(2))).unwrap(), "z: 1\na: 1\nm: 2\n");
    assert!(set("a: 1\n", &["a", "b"], Some(&json!(2))).is_err());
}

#[test]
fn set_rewrites_the_smallest_part_that_it_cannot_edit() {
    let edited = set(
        "# top\na: [1]\nspec:\n  ref: {branch: x} # ours\n  z: 'z'\n",
        &["spec", "ref", "branch"],
        Some(&json!("b")),
    );
    assert_eq!(edited.unwrap(), "# top\na: [1]\nspec:\n  ref: # ours\n    branch: b\n  z: 'z'\n");
    assert_eq!(set("a:\n  b: 1\nc: 'c'\n", &["a", "b"], None).unwrap(), "a: {}\nc: 'c'\n");
    assert_eq!(
        one(&set("a: &a\n  b: 1\nc: *a\n", &["a", "b"], Some(&json!(2))).unwrap()),
        json!({"a": {"b": 2}, "c": {"b": 1}})
    );
}

#[test]
fn set_changes_generated_documents_exactly() {
    let mut random = Rng::with_seed(3);
    for _ in 0..500 {
        let [first, second, third, new] = [(); 4].map(|()| awkward_value(&mut random, 2));
        let mut value = json!({"a": first, "m": {"b": second, "q": third}});
        let text = emit(&value);
        let key = ["a", "b", "c", "q", "z"][random.usize(..5)];
        value["m"][key] = new.clone();
        assert_eq!(one(&set(&text, &["m", key], Some(&new)).unwrap()), value, "{text}");
    }
}

#[test]
fn adding_an_entry_and_removing_it_gives_the_text_back() {
    let cases = [
        ("list:\n- a # first\n# - b\nz: 1\n", "list:\n- a # first\n- new\n# - b\nz: 1\n"),
        ("list:\r\n    - a", "list:\r\n    - a\r\n    - new"),
        ("list: [a, 'b,]'] # [c]\n", "list: [a, 'b,]', new] # [c]\n"),
        ("list: [\n  a, # first\n  b\n]\n", "list: [\n  a, # first\n  b, new\n]\n"),
        ("list: [\n  a,\n]\n", "list: [\n  a, new,\n]\n"),
        ("z:\n  - 1\na: |\n  x\n  # y\n# end\n", "z:\n  - 1\na: |\n  x\n  # y\nlist:\n  - new\n# end\n"),
        ("a: 1\nz: 1\n", "a: 1\nlist:\n- new\nz: 1\n"),
    ];
    for (text, expected) in cases {
        assert_eq!(add_entry(text, "list", "new").unwrap(), expected);
        assert_eq!(add_entry(expected, "list", "new").unwrap(), expected);
        assert_eq!(remove_entry(expected, "list", "new").unwrap(), text);
    }
}

#[test]
fn entries_go_into_empty_lists_and_leave_from_any_place() {
    assert_eq!(add_entry("list: # none\nz: 1\n", "list", "new").unwrap(), "list: # none\n- new\nz: 1\n");
    assert_eq!(add_entry("list: []\n", "list", "a,b").unwrap(), "list: [\"a,b\"]\n");
    assert_eq!(add_entry("# only this\n", "list", "true").unwrap(), "# only this\nlist:\n- \"true\"\n");
    assert_eq!(remove_entry("list: [a, b, a]\n", "list", "a").unwrap(), "list: [b]\n");
    assert_eq!(remove_entry("list: [a]\nz: 1\n", "list", "a").unwrap(), "z: 1\n");
    assert_eq!(remove_entry("list:\n# ours\n- a\nz: 1\n", "list", "a").unwrap(), "# ours\nz: 1\n");
    assert_eq!(add_entry("z: 1 # ours\na: |\n  x", "list", "b").unwrap(), "z: 1 # ours\na: |\n  x\nlist:\n- b");
    assert!(add_entry("list: a\n", "list", "b").is_err());
}
