// Shows the plan for a fleet of two clusters, and carries it out if `--apply` is given.

use std::time::Duration;

use bowline::options::Size;
use bowline::{Detail, Engine, Environment, Goal, Outcome, Settings, TextStyle};

#[tokio::main]
async fn main() -> bowline::Result<()> {
    let shared = Settings::builder()
        .url("https://github.com/acme/fleet")
        .sync_period(Duration::from_secs(300))
        .toleration_keys(["CriticalAddonsOnly"])
        .build()?;
    let staging = Settings::builder().name("staging").context("staging").build()?;
    let prod = Settings::builder().name("prod").context("prod").size(Size::Large).wave(1).build()?;

    // The environment supplies GITHUB_TOKEN and KUBECONFIG.
    let engine = Engine::new(Environment::new(std::env::vars_os()));
    let request = engine.request(&shared)?.with_clusters([staging, prod])?;
    let plan = engine.plan_async(Goal::Bootstrap, &request).await?;
    print!("{}", plan.preview().text(Detail::Diffs, TextStyle::default()));

    let is_meant = std::env::args().any(|word| word == "--apply");
    let report = if is_meant { plan.apply_async().await } else { plan.report() };
    print!("{}", report.summary(Goal::Bootstrap, TextStyle::default()));
    if report.outcome() == Outcome::Failed {
        return Err(report.failure().cloned().unwrap_or_else(|| bowline::Error::new("a cluster has failed")));
    }
    Ok(())
}
