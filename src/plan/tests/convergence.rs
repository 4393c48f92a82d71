//! Whatever state earlier runs, kills and accidents have left, carrying out the plan gives a state whose plan is empty.

use fastrand::Rng;

use super::world::World;
use crate::settings::{OptionId, Settings};

impl World {
    fn suffer(&mut self, random: &mut Rng) {
        match random.usize(..9) {
            0 => self.keys.truncate(1),
            1 => self.tokens.clear(),
            2 => self.secrets.clear(),
            3 => self.keys.iter_mut().skip(1).for_each(|key| key.expires = Some(jiff::Timestamp::UNIX_EPOCH)),
            4 => self.keys.iter_mut().skip(1).for_each(|key| key.is_writable ^= true),
            5 => self.objects.retain(|_, _| random.usize(..4) > 0),
            6 => self.files.retain(|_, _| random.bool()),
            _ => {}
        }
    }
}

fn flags(random: &mut Rng) -> Settings {
    let choices: [&[(&str, &str)]; 8] = [
        &[
            ("token-auth", "true"),
            ("token-auth", "false"),
            ("deploy-token-auth", "true"),
            ("deploy-token-auth", "false"),
        ],
        &[("read-write-key", "true"), ("read-write-key", "false")],
        &[("ssh-hostname", "ssh.git.test:2222"), ("ssh-hostname", "")],
        &[("secret-name", "git-login"), ("secret-name", "flux-system")],
        &[("toleration-keys", "infra"), ("toleration-keys", ""), ("log-level", "debug")],
        &[("network-policy", "false"), ("network-policy", "true")],
        &[("interval", "90s"), ("sync-period", "1h"), ("interval", "")],
        &[("size", "large"), ("size", ""), ("multitenant", "true"), ("multitenant", ""), ("node-selector", "a=1")],
    ];
    let mut settings = Settings::default();
    for choice in choices {
        if let Some((name, value)) = choice.get(random.usize(..choice.len() * 2)) {
            settings.put(OptionId::named(name).unwrap(), value);
        }
    }
    settings
}

#[test]
fn carrying_out_a_plan_leaves_nothing_to_do() {
    for seed in 0..40 {
        let (mut world, mut random) = (World::new(), Rng::with_seed(seed));
        for _ in 0..random.usize(..4) {
            let (plan, limit) =
                (world.plan(&flags(&mut random)), if random.bool() { usize::MAX } else { random.usize(..12) });
            world.carry_out(&plan, limit);
            world.suffer(&mut random);
        }
        let settings = flags(&mut random);
        world.carry_out(&world.plan(&settings), usize::MAX);
        for again in [&settings, &Settings::default()] {
            assert_eq!(world.plan(again).changes(), [], "seed {seed}, after {:?}", settings.as_flags());
        }
        assert!(world.keys[0].title.contains("a-twin"), "seed {seed} removed another cluster's key");
        assert!(world.keys.len() + world.tokens.len() <= 2, "seed {seed} left a credential behind");
    }
}
