//! The reader beside the real ssh.

use super::*;

const CONDITIONS: [&str; 16] = [
    "Host forge",
    "Host *",
    "Host Forge other",
    "host=f?rge* !forge.example",
    "Host \"forge.example\" # the public name",
    "Host !other",
    "Match all",
    "Match host elsewhere",
    "Match host *.example,!real.example",
    "Match host FORGE",
    "Match originalhost forge !host real.example",
    "Match user bot",
    "Match host other exec false",
    "Match exec true",
    "Match canonical",
    "Include conf.d/*.conf",
];
const SETTINGS: [&str; 18] = [
    "HostName real.example",
    "HostName %h.Example",
    "  Port 2222",
    "\tport = 443 # through the firewall",
    "User bot",
    "User=\"some one\"",
    "IdentityFile ~/.ssh/id_a",
    "IdentityFile \"%d/my key\"",
    "IdentityFile a\\ b\\c",
    "IdentitiesOnly yes",
    "IdentitiesOnly no",
    "IdentityAgent /run/agent.sock",
    "IdentityAgent none",
    "ProxyCommand nc %h %p",
    "ProxyCommand none",
    "AddKeysToAgent confirm",
    "ServerAliveInterval 30",
    "# Port 9",
];

#[tokio::test]
async fn without_ssh_a_file_means_the_same_or_is_refused() {
    let home = tempfile::tempdir().unwrap();
    let included = home.path().join(".ssh/conf.d");
    fs_err::create_dir_all(&included).unwrap();
    for (name, text) in
        [("b.conf", "Port 1\nHost forge\nUser b"), ("a.conf", "Host other\nPort 2"), (".c.conf", "Port 3")]
    {
        let mut file = tempfile::NamedTempFile::new_in(&included).unwrap();
        file.write_all(text.as_bytes()).unwrap();
        // ssh refuses a file that others may write to, and a temporary one is private.
        file.persist(included.join(name)).unwrap();
    }
    let environment = [("HOME".into(), home.path().into()), ("PATH".into(), "/usr/bin:/bin".into())];
    let (mut random, mut compared) = (fastrand::Rng::with_seed(2), 0);
    for _ in 0..300 {
        let mut line = || if random.u8(..3) == 0 { random.choice(CONDITIONS) } else { random.choice(SETTINGS) };
        let config = (0..9).filter_map(|_| line()).collect::<Vec<_>>().join("\n");
        // Some versions of ssh look for a relative file in the account's home, whatever `HOME` says.
        let for_ssh = config.replace("conf.d", &included.to_string_lossy());
        let destination = Destination {
            host: random.choice(["forge", "Forge", "forge.example", "other"]).unwrap(),
            user: random.choice([None, None, Some("git"), Some("bot")]).unwrap(),
            port: random.choice([None, None, Some(7999)]).unwrap(),
        };
        let by_ssh = SshSettings::by_ssh(&lab::tool("ssh"), &environment, &for_ssh, &destination).await.unwrap();
        match SshSettings::by_reading(&config, home.path(), &destination) {
            Ok(read) => {
                assert_eq!(read, by_ssh, "for {} in\n{config}", destination.host);
                compared += 1;
            }
            Err(error) => {
                assert!(config.contains("exec") || config.contains("Match user"), "{error} in\n{config}")
            }
        }
    }
    assert!(compared > 200, "{compared}");
}
