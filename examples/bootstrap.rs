// Shows the plan for one cluster, and carries it out if `--apply` is given.

use bowline::{Detail, Engine, Environment, Goal, OptionId, Settings, TextStyle};

fn main() -> bowline::Result<()> {
    let mut settings = Settings::default();
    settings.set(OptionId::Url, "https://github.com/acme/fleet")?.set(OptionId::Name, "prod")?;

    // The environment supplies GITHUB_TOKEN and KUBECONFIG.
    let engine = Engine::new(Environment::new(std::env::vars_os()));
    let plan = engine.plan(Goal::Bootstrap, &engine.request(&settings)?)?;
    print!("{}", plan.preview().text(Detail::Diffs, TextStyle::default()));

    let report = if std::env::args().any(|word| word == "--apply") { plan.apply() } else { plan.report() };
    print!("{}", report.summary(Goal::Bootstrap, TextStyle::default()));
    report.failure().cloned().map_or(Ok(()), Err)
}
