//! Certificates and keys that kubectl, Git and OpenSSH accept.

use lab::{Lab, tool};

use crate::site::{Site, bowline, quick_lab};

#[test]
fn a_client_certificate_of_version_1_logs_in() {
    let site = Site::start(Lab::github);

    let openssl = |line: &str| drop(site.lab.program(tool("openssl")).args(line).run().succeeds());
    openssl("req -new -newkey rsa:2048 -nodes -keyout client.key -subj /CN=admin/O=system:masters -out client.csr");
    openssl(&format!(
        "req -x509v1 -config /dev/null -in client.csr -CA ca.crt -CAkey {} -out client.crt",
        site.lab.ca_key_file().display()
    ));
    site.lab.program(tool("openssl")).args("x509 -in client.crt -text").run().mentions(&["Version: 1"]);
    let flags = format!(
        "--server={} --certificate-authority=ca.crt --client-certificate=client.crt --client-key=client.key",
        site.cluster().url()
    );
    for more in ["", "--tls-server-name=localhost"] {
        site.bootstrap(&format!("{flags} --dry-run {more}")).without_env("KUBECONFIG").run().succeeds();
    }
}

#[test]
fn every_key_that_ssh_keygen_writes_opens() {
    let (lab, mut refused) = (quick_lab(), Vec::new());
    for (number, kind) in
        ["ed25519", "rsa -b 2048", "ecdsa -b 256", "ecdsa -b 384", "ecdsa -b 521"].into_iter().enumerate()
    {
        for (format, cipher) in [
            ("RFC4716", "aes256-ctr"),
            ("RFC4716", "aes256-gcm@openssh.com"),
            ("RFC4716", "chacha20-poly1305@openssh.com"),
            ("PEM", "aes256-ctr"),
            ("PKCS8", "aes256-ctr"),
        ] {
            // Ed25519 keys have no form in the older PEM.
            for passphrase in ["", "open sesame"].into_iter().filter(|_| (kind, format) != ("ed25519", "PEM")) {
                let file = format!("key-{number}-{format}-{cipher}-{}", passphrase.len());
                let line = format!("-q -a 1 -t {kind} -m {format} -Z {cipher} -f home/{file} -N");
                lab.program(tool("ssh-keygen")).args(&line).arg(passphrase).run().succeeds();
                // The key is read before the URL is, so this message shows that it opened.
                let run = bowline(&lab, &format!("bootstrap git --only=git --private-key-file=~/{file}"))
                    .env("GIT_PASSWORD", passphrase);
                if !run.run().stderr.contains("URL is missing") {
                    refused.push(file);
                }
            }
        }
    }
    assert_eq!(refused, Vec::<String>::new());
}
