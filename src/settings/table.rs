//! The table of every option.
//!
//! Flags, config keys, the JSON schema, `bowline config` and the Terraform attributes all come from this table.
//! A doc comment here is the option's help. No field has a default, because an omitted option keeps the earlier choice.
//!
//! Stored files list options in the order of this table, so existing rows must keep their order.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use super::choices::{
    ContainerName, ControllerArgument, Extra, FeatureGate, FileInput, NodeLabel, OrEmpty, Output, RsaBits, Sensitive,
    Switch, chosen, is_on,
};
use super::field::{Field, Raw};
use super::spec::Command::{self, Bootstrap, Config, Publish, Render, RotateKey, Status, Uninstall};
use super::spec::Scope::{Repository, Run};
use super::spec::Stored::{Elsewhere, InComponents, InRecord};
use super::spec::{OptionSpec, option, options, switch};
use super::{
    Allow, ArtifactStorage, ArtifactUrl, Consent, Curve, KeyAlgorithm, LogLevel, Only, Prerequisite, ProxyException,
    ProxyUrl, SecretFromFile, SecretFromVariable, ShardName, Size, SyncAuth, SyncRef, Variable, Wait, WebhookUrl,
    WorkloadIdentity,
};
use crate::error::Result;
use crate::values::{
    Branch, ClusterName, ClusterPath, DnsLabel, DnsName, Endpoint, GoDuration, Hostname, LabelKey, Provider, Registry,
    TeamAccess, VersionChoice, Visibility,
};

const EVERY_COMMAND: &[Command] = &[Bootstrap, Status, RotateKey, Uninstall, Render, Config, Publish];
const KNOWS_FLUX: &[Command] = &[Bootstrap, Status, RotateKey, Uninstall, Render, Config];
const READS_CLUSTER: &[Command] = &[Bootstrap, Status, RotateKey, Uninstall, Config];
const READS_HOST: &[Command] = &[Bootstrap, Status, RotateKey, Uninstall];
const READS_CONFIG: &[Command] = &[Bootstrap, Status, RotateKey, Uninstall, Render];
const WRITES: &[Command] = &[Bootstrap, RotateKey, Uninstall];
const COMMITS: &[Command] = &[Bootstrap, Uninstall];
const RENDERS: &[Command] = &[Bootstrap, Render];
const MAKES_KEY: &[Command] = &[Bootstrap, RotateKey];
const LOGS_IN_AS_APP: &[Command] = &[Bootstrap, Status, Uninstall];

options! {
    "Repository" repository: RepositoryOptions {
        /// The kind of Git host, for a cluster that does not record it
        Provider provider: Provider = option("provider", "PROVIDER").of(READS_CLUSTER).scope(Repository);
        /// User, organisation or group that owns the project
        Owner owner: String = option("owner", "NAME").common().of(COMMITS).scope(Repository);
        /// Name of the project
        Repository repository: String = option("repository", "NAME").common().of(COMMITS).scope(Repository);
        /// Self-hosted server, with its port and URL prefix if any
        Hostname hostname: OrEmpty<Hostname> = option("hostname", "HOST").common().of(READS_CLUSTER).scope(Repository);
        /// Web, clone or SSH URL of the repository
        Url url: String = option("url", "URL").common().of(READS_HOST).scope(Repository);
        /// Branch to sync [default: the repository's default branch]
        Branch branch: Branch = option("branch", "BRANCH").common().of(&[Bootstrap, Uninstall, Publish]).scope(Repository);
        /// SSH address for the cluster [default: the one that the host reports]
        SshHostname ssh_hostname: OrEmpty<Endpoint> = option("ssh-hostname", "HOST").stored(Elsewhere);
        /// Extra certificate authorities for the host's API, Git, registries and downloads
        CaFile ca_file: OrEmpty<FileInput> =
            option("ca-file", "FILE").of(EVERY_COMMAND).scope(Repository).stored(Elsewhere);
        /// Make a new project private [default: true]
        Private private: Switch = switch("private").scope(Repository);
        /// Who can see a new project [default: private]
        Visibility visibility: Visibility = option("visibility", "VISIBILITY").scope(Repository);
        /// Give a team or group access, as TEAM or TEAM:PERMISSION [default permission: maintain]
        Team team: Vec<OrEmpty<TeamAccess>> = option("team", "TEAM").alias("group").commas().scope(Repository);
        /// Also set the visibility, default branch and team permissions of an existing project
        Reconcile reconcile: Switch = switch("reconcile").scope(Repository);
        /// The owner is a user; only Bitbucket Server needs to be told
        Personal personal: Switch = switch("personal").scope(Repository);
        /// Let `bootstrap git` send credentials over plain HTTP
        AllowInsecureHttp allow_insecure_http: Switch = switch("allow-insecure-http").of(READS_HOST);
    }

    "Sync" sync: ScheduleOptions {
        /// Name of the cluster, which syncs clusters/NAME; in a fleet, the clusters to run
        Name name: Vec<ClusterName> = option("name", "NAME").commas().common().of(READS_CONFIG);
        /// Folder to sync, in place of clusters/NAME
        Path path: ClusterPath = option("path", "FOLDER").common().of(&[Bootstrap, Uninstall, Render]);
        /// How often Git is polled [default: 1m]
        Interval interval: OrEmpty<GoDuration> = option("interval", "DURATION").common().stored(Elsewhere);
        /// How often everything is reconciled [default: 10m]
        SyncPeriod sync_period: OrEmpty<GoDuration> =
            option("sync-period", "DURATION").common().of(RENDERS).stored(Elsewhere);
        /// Secret that holds the cluster's credential [default: flux-system]
        SecretName secret_name: OrEmpty<DnsName> = option("secret-name", "NAME").stored(Elsewhere);
        /// Have the cluster fetch Git submodules
        RecurseSubmodules recurse_submodules: Switch = switch("recurse-submodules").default("false").stored(Elsewhere);
        /// Have the cluster check out only these folders
        SparseCheckout sparse_checkout: Vec<OrEmpty<ClusterPath>> =
            option("sparse-checkout", "FOLDERS").commas().stored(Elsewhere);
    }

    "Credentials" credential: CredentialOptions {
        /// Let the deploy key push, as image automation needs
        ReadWriteKey read_write_key: Switch = switch("read-write-key").common().default("false").stored(Elsewhere);
        /// Give the cluster your access token in place of a deploy key
        TokenAuth token_auth: Switch = switch("token-auth").common().default("false").stored(Elsewhere);
        /// Give the cluster a GitLab deploy token in place of a deploy key
        DeployTokenAuth deploy_token_auth: Switch = switch("deploy-token-auth").default("false").stored(Elsewhere);
        /// Use this SSH key in place of a new one
        PrivateKeyFile private_key_file: OrEmpty<FileInput> = option("private-key-file", "FILE").of(READS_HOST);
        /// Take the SSH host keys from this file in place of a scan
        KnownHostsFile known_hosts_file: OrEmpty<FileInput> = option("known-hosts-file", "FILE").of(READS_HOST);
        /// Algorithm of a new key [default: ecdsa]
        SshKeyAlgorithm ssh_key_algorithm: KeyAlgorithm = option("ssh-key-algorithm", "ALGORITHM").of(MAKES_KEY);
        /// Curve of a new ECDSA key [default: p384]
        SshEcdsaCurve ssh_ecdsa_curve: Curve = option("ssh-ecdsa-curve", "CURVE").of(MAKES_KEY);
        /// Size of a new RSA key [default: 2048]
        SshRsaBits ssh_rsa_bits: RsaBits = option("ssh-rsa-bits", "BITS").of(MAKES_KEY);
        /// Scan only for host keys of these algorithms
        SshHostkeyAlgos ssh_hostkey_algos: Vec<OrEmpty<String>> =
            option("ssh-hostkey-algos", "ALGORITHMS").commas().of(MAKES_KEY);
        /// Log in as this GitHub App, and have the cluster do so too
        GithubAppId github_app_id: OrEmpty<u64> =
            option("github-app-id", "ID").of(LOGS_IN_AS_APP).scope(Repository).stored(Elsewhere);
        /// The App's installation on the project's owner
        GithubAppInstallationId github_app_installation_id: u64 =
            option("github-app-installation-id", "ID").of(LOGS_IN_AS_APP).scope(Repository);
        /// The App's private key
        GithubAppPrivateKeyFile github_app_private_key_file: FileInput =
            option("github-app-private-key-file", "FILE").of(LOGS_IN_AS_APP);
        /// User name for Git over HTTPS [default: git]
        Username username: String = option("username", "NAME").short('u').of(READS_HOST).scope(Repository);
        /// Password for `bootstrap git`, or the SSH key's passphrase; prefer GIT_PASSWORD
        Password password: Sensitive = option("password", "PASSWORD").short('p').leading_dash().of(READS_HOST);
        /// Send the password of `bootstrap git` as a bearer token
        WithBearerToken with_bearer_token: Switch =
            switch("with-bearer-token").of(READS_HOST).default("false").stored(Elsewhere);
    }

    "Components" components: InstallOptions {
        /// Flux version, or `latest` [default: the installed one, else BOWLINE_DEFAULT_VERSION, else v2.9.4]
        Version version: OrEmpty<VersionChoice> = option("version", "VERSION").short('v').common().of(RENDERS);
        /// More of Flux's controllers, or others as NAME=FILE, FOLDER or URL
        ComponentsExtra components_extra: Vec<OrEmpty<Extra>> =
            option("components-extra", "NAMES").commas().common().of(RENDERS).stored(InComponents);
        /// Flux's main controllers
        /// [default: source-controller,kustomize-controller,helm-controller,notification-controller]
        Components components: Vec<OrEmpty<DnsLabel>> =
            option("components", "NAMES").commas().of(RENDERS).stored(InComponents);
        /// Namespace of Flux [default: flux-system]
        Namespace namespace: DnsLabel = option("namespace", "NAME").short('n').of(KNOWS_FLUX);
        /// Where the controllers' images are [default: ghcr.io/fluxcd]
        Registry registry: OrEmpty<Registry> = option("registry", "REGISTRY").common().of(RENDERS).stored(InComponents);
        /// Secret to pull the images with
        ImagePullSecret image_pull_secret: OrEmpty<DnsName> =
            option("image-pull-secret", "NAME").of(RENDERS).stored(InComponents);
        /// Write the image pull Secret from USER:PASSWORD
        RegistryCreds registry_creds: Sensitive = option("registry-creds", "USER:PASSWORD").of(RENDERS);
        /// Taints that the controllers tolerate, added ones included
        TolerationKeys toleration_keys: Vec<OrEmpty<LabelKey>> =
            option("toleration-keys", "KEYS").commas().common().of(RENDERS).stored(InComponents);
        /// Have the controllers watch every namespace [default: true]
        WatchAllNamespaces watch_all_namespaces: Switch =
            switch("watch-all-namespaces").of(RENDERS).default("true").stored(InComponents);
        /// Keep other namespaces from reaching the controllers [default: true]
        NetworkPolicy network_policy: Switch = switch("network-policy").of(RENDERS).default("true").stored(InComponents);
        /// The cluster's DNS domain [default: cluster.local]
        ClusterDomain cluster_domain: OrEmpty<DnsName> =
            option("cluster-domain", "DOMAIN").of(RENDERS).stored(InComponents);
        /// The controllers' log level [default: info]
        LogLevel log_level: LogLevel = option("log-level", "LEVEL").of(RENDERS).default("info").stored(InComponents);
        /// The release's manifests.tar.gz or its unpacked folder, in place of a download
        Manifests manifests: OrEmpty<PathBuf> = option("manifests", "PATH").of(RENDERS);
        /// Mirror of Flux's release page [env: BOWLINE_RELEASES_URL]
        ReleasesUrl releases_url: url::Url = option("releases-url", "URL").of(&[Bootstrap, Render, Status]);
    }

    "Customisation" customisation: CustomisationOptions {
        /// Add an argument to a controller
        ControllerArg controller_arg: Vec<OrEmpty<ControllerArgument>> =
            option("controller-arg", "CONTROLLER:ARG").common().of(RENDERS).stored(InRecord);
        /// Patch the manifests, by strategic merge or JSON 6902; this replaces the earlier patches
        Patch patch: Vec<OrEmpty<FileInput>> = option("patch", "FILE").common().of(RENDERS).stored(Elsewhere);
        /// Turn a controller's feature on or off
        FeatureGate feature_gate: Vec<OrEmpty<FeatureGate>> =
            option("feature-gate", "CONTROLLER:NAME=BOOL").commas().of(RENDERS).stored(InRecord);
        /// Run Flux's controllers only on nodes with this label
        NodeSelector node_selector: Vec<OrEmpty<NodeLabel>> =
            option("node-selector", "KEY=VALUE").commas().of(RENDERS).stored(InRecord);
        /// Concurrency and limits of the kustomize and helm controllers
        Size size: OrEmpty<Size> = option("size", "SIZE").of(RENDERS).stored(InRecord);
        /// Lock the controllers down for tenants that do not trust each other
        Multitenant multitenant: Switch = switch("multitenant").of(RENDERS).default("false").stored(InRecord);
        /// Use this as flux-system's kustomization.yaml
        KustomizationOverride kustomization_override: OrEmpty<FileInput> =
            option("kustomization-override", "FILE").of(RENDERS).stored(Elsewhere);
        /// Let the cluster decrypt SOPS files with this age key; earlier keys stay, unless --allow=data-loss is given
        SopsAgeKeyFile sops_age_key_file: OrEmpty<FileInput> =
            option("sops-age-key-file", "FILE").of(RENDERS).stored(Elsewhere);
        /// A container of an added controller that takes --sync-period
        SyncPeriodContainer sync_period_container: Vec<OrEmpty<ContainerName>> =
            option("sync-period-container", "CONTROLLER:CONTAINER").commas().of(RENDERS).stored(InRecord);
        /// Pipe the components through this program before they are committed
        PostRenderer post_renderer: OrEmpty<PathBuf> =
            option("post-renderer", "PROGRAM").program().of(RENDERS).stored(Elsewhere);
        /// An argument for the post-renderer
        PostRendererArgs post_renderer_args: Vec<OrEmpty<String>> =
            option("post-renderer-args", "ARG").leading_dash().of(RENDERS);
    }

    "Production" production: ProductionOptions {
        /// Have the host report each push to this address, at which it reaches the webhook-receiver Service
        WebhookUrl webhook_url: OrEmpty<WebhookUrl> = option("webhook-url", "URL").common().stored(InRecord);
        /// Bind a controller to a cloud identity, as CONTROLLER:aws:ROLE_ARN, CONTROLLER:gcp:EMAIL or
        /// CONTROLLER:azure:TENANT_ID/CLIENT_ID
        WorkloadIdentity workload_identity: Vec<OrEmpty<WorkloadIdentity>> =
            option("workload-identity", "CONTROLLER:CLOUD:ID").of(RENDERS).stored(InRecord);
        /// Proxy for the controllers; names inside the cluster are always exempt
        ControllerProxy controller_proxy: OrEmpty<ProxyUrl> =
            option("controller-proxy", "URL").of(RENDERS).stored(InRecord);
        /// More hosts that the controllers reach without the proxy
        ControllerNoProxy controller_no_proxy: Vec<OrEmpty<ProxyException>> =
            option("controller-no-proxy", "HOSTS").commas().of(RENDERS).stored(InRecord);
        /// Let the controllers run under OpenShift's restricted policy
        Openshift openshift: Switch = switch("openshift").of(RENDERS).default("false").stored(InRecord);
        /// Run a source, kustomize and helm controller for each of these shards
        Shards shards: Vec<OrEmpty<ShardName>> = option("shards", "NAMES").commas().of(RENDERS).stored(InRecord);
        /// Keep source-controller's artifacts on a persistent volume
        ArtifactStorage artifact_storage: OrEmpty<ArtifactStorage> =
            option("artifact-storage", "SIZE[:CLASS]").of(RENDERS).stored(InRecord);
    }

    "Inputs" inputs: InputOptions {
        /// A variable for the ConfigMap cluster-vars, which is committed; the variables given replace the earlier ones
        Var var: Vec<OrEmpty<Variable>> = option("var", "KEY=VALUE").common().of(RENDERS).stored(InRecord);
        /// A file of such variables, one KEY=VALUE on each line
        VarFile var_file: Vec<OrEmpty<FileInput>> = option("var-file", "FILE").of(RENDERS);
        /// Have the root Kustomization fill in the variables of cluster-vars
        SubstituteVars substitute_vars: Switch = switch("substitute-vars").of(RENDERS).default("false").stored(InRecord);
        /// Put the value of an environment variable into a Secret in the cluster
        SecretEnv secret_env: Vec<OrEmpty<SecretFromVariable>> =
            option("secret-env", "[NAMESPACE/]NAME:KEY=VARIABLE").common();
        /// Put the content of a file into a Secret in the cluster
        SecretFile secret_file: Vec<OrEmpty<SecretFromFile>> = option("secret-file", "[NAMESPACE/]NAME:KEY=FILE");
        /// A Kustomization or HelmRelease in Git that Flux needs in order to start; they are installed in this order
        InstallFirst install_first: Vec<OrEmpty<Prerequisite>> =
            option("install-first", "KIND/NAMESPACE/NAME").commas().stored(InRecord);
    }

    "Source" source: SourceOptions {
        /// Publish each commit as this artifact, and have the cluster follow it in place of Git
        SyncFrom sync_from: OrEmpty<ArtifactUrl> = option("sync-from", "oci://REGISTRY/NAME:TAG").stored(InRecord);
        /// The login that the cluster pulls the artifact with [env: BOWLINE_SYNC_CREDS]
        SyncCreds sync_creds: Sensitive = option("sync-creds", "USER:PASSWORD");
        /// Certificate authorities for the artifact's registry [default: those of --ca-file]
        SyncCaFile sync_ca_file: OrEmpty<FileInput> = option("sync-ca-file", "FILE").of(&[Bootstrap, Status]);
        /// Have the cluster accept only an artifact that is signed for this cosign public key
        SyncCosignKeyFile sync_cosign_key_file: OrEmpty<FileInput> =
            option("sync-cosign-key-file", "FILE").stored(Elsewhere);
        /// Store no credential: the source is public, or the cluster reaches it with its cloud identity
        SyncAuth sync_auth: OrEmpty<SyncAuth> = option("sync-auth", "PROVIDER").stored(InRecord);
        /// Have the cluster follow tag:NAME or semver:RANGE, while commits still go to the branch
        SyncRef sync_ref: OrEmpty<SyncRef> = option("sync-ref", "REF").stored(InRecord);
        /// Pin each controller's image to the digest that its registry reports
        PinDigests pin_digests: Switch = switch("pin-digests").of(RENDERS).default("false").stored(InRecord);
        /// Speak plain HTTP to registries
        InsecureRegistry insecure_registry: Switch =
            switch("insecure-registry").of(&[Bootstrap, Render, Publish]).default("false").stored(InRecord);
    }

    "Commit" commit: CommitOptions {
        /// Open a pull or merge request in place of pushing to the branch
        PullRequest pull_request: Switch = switch("pull-request").common().of(COMMITS).scope(Repository);
        /// Open the pull request, wait until it is merged, then finish
        WaitForMerge wait_for_merge: Switch = switch("wait-for-merge").of(COMMITS).scope(Repository);
        /// Author of the commit [default: Flux]
        AuthorName author_name: OrEmpty<String> = option("author-name", "NAME").of(COMMITS).scope(Repository);
        /// The author's address [default: Git's user.email, else a no-reply address]
        AuthorEmail author_email: OrEmpty<String> = option("author-email", "ADDRESS").of(COMMITS).scope(Repository);
        /// Message of the commit, in place of Bowline's
        CommitMessage commit_message: OrEmpty<String> = option("commit-message", "TEXT").of(COMMITS).scope(Repository);
        /// A last paragraph for the message, such as '[ci skip]'
        CommitMessageAppendix commit_message_appendix: OrEmpty<String> =
            option("commit-message-appendix", "TEXT").of(COMMITS).scope(Repository);
        /// Sign the commit with a key of this OpenPGP key ring
        GpgKeyRing gpg_key_ring: OrEmpty<FileInput> = option("gpg-key-ring", "FILE").of(COMMITS).scope(Repository);
        /// The key of the ring to sign with
        GpgKeyId gpg_key_id: OrEmpty<String> = option("gpg-key-id", "ID").of(COMMITS).scope(Repository);
        /// Passphrase of the OpenPGP key
        GpgPassphrase gpg_passphrase: Sensitive = option("gpg-passphrase", "TEXT").leading_dash().of(COMMITS);
        /// Sign the commit with this SSH key
        SshSigningKeyFile ssh_signing_key_file: OrEmpty<FileInput> =
            option("ssh-signing-key-file", "FILE").of(COMMITS).scope(Repository);
        /// Passphrase of the SSH signing key
        SshSigningPassword ssh_signing_password: Sensitive =
            option("ssh-signing-password", "TEXT").alias("ssh-signing-passphrase").leading_dash().of(COMMITS);
        /// Sign the commit with the key of --private-key-file
        SshSigningReusePrivateKey ssh_signing_reuse_private_key: Switch =
            switch("ssh-signing-reuse-private-key").of(COMMITS).scope(Repository);
    }

    "Kubernetes" kube: KubeOptions {
        /// Kubeconfig to use in place of KUBECONFIG or ~/.kube/config
        Kubeconfig kubeconfig: OrEmpty<FileInput> = option("kubeconfig", "FILE").common().of(READS_CLUSTER);
        /// Context to use in place of the current one
        Context context: OrEmpty<String> = option("context", "NAME").common().of(READS_CLUSTER);
        /// Cluster of the kubeconfig to use
        Cluster cluster: OrEmpty<String> = option("cluster", "NAME").of(READS_CLUSTER);
        /// User of the kubeconfig to use
        User user: OrEmpty<String> = option("user", "NAME").of(READS_CLUSTER);
        /// Address of the API server
        Server server: OrEmpty<String> = option("server", "URL").of(READS_CLUSTER);
        /// Bearer token for the API server
        Token token: Sensitive = option("token", "TOKEN").of(READS_CLUSTER);
        /// Certificate authority of the API server
        CertificateAuthority certificate_authority: OrEmpty<PathBuf> =
            option("certificate-authority", "FILE").of(READS_CLUSTER);
        /// Client certificate for the API server
        ClientCertificate client_certificate: OrEmpty<PathBuf> = option("client-certificate", "FILE").of(READS_CLUSTER);
        /// Key of the client certificate
        ClientKey client_key: OrEmpty<PathBuf> = option("client-key", "FILE").of(READS_CLUSTER);
        /// Name to expect in the API server's certificate
        TlsServerName tls_server_name: OrEmpty<String> = option("tls-server-name", "NAME").of(READS_CLUSTER);
        /// Do not check the API server's certificate
        InsecureSkipTlsVerify insecure_skip_tls_verify: Switch = switch("insecure-skip-tls-verify").of(READS_CLUSTER);
        /// User to impersonate
        As as_user: OrEmpty<String> = option("as", "USER").of(READS_CLUSTER);
        /// Group to impersonate
        AsGroup as_group: Vec<String> = option("as-group", "GROUP").of(READS_CLUSTER);
        /// UID to impersonate
        AsUid as_uid: OrEmpty<String> = option("as-uid", "UID").of(READS_CLUSTER);
        /// Extra field of the user to impersonate
        AsUserExtra as_user_extra: Vec<String> = option("as-user-extra", "KEY=VALUE").of(READS_CLUSTER);
        /// Ask the API server for uncompressed answers
        DisableCompression disable_compression: Switch = switch("disable-compression").of(READS_CLUSTER);
        /// Accepted because flux has it; it has no effect
        CacheDir cache_dir: String = option("cache-dir", "FOLDER").of(READS_CLUSTER);
        /// Accepted because flux has it; it has no effect
        KubeApiBurst kube_api_burst: String = option("kube-api-burst", "NUMBER").of(READS_CLUSTER);
        /// Accepted because flux has it; it has no effect
        KubeApiQps kube_api_qps: String = option("kube-api-qps", "NUMBER").of(READS_CLUSTER);
    }

    "Run" run: RunOptions {
        /// Read options from this file; a flag overrides the file
        Config config: PathBuf = option("config", "FILE").common().of(READS_CONFIG).scope(Run);
        /// Treat the options as complete: each one that is omitted goes back to its default, except the version, the
        /// repository, the branch and the path
        Exact exact: Switch = switch("exact").scope(Run);
        /// Print the plan and change nothing
        DryRun dry_run: Switch = switch("dry-run").common().of(WRITES).scope(Repository);
        /// Exit with 4 if something could not be checked, and in a dry run with 3 if there are changes
        ExitCode exit_code: Switch = switch("exit-code").of(READS_HOST).scope(Run);
        /// Do not ask for confirmation
        Yes yes: Switch = switch("yes").short('y').common().of(WRITES).scope(Run);
        /// As --yes, and wait for a new key to be registered even without a terminal
        Silent silent: Switch = switch("silent").short('s').of(WRITES).scope(Run);
        /// Never prompt
        NoInput no_input: Switch = switch("no-input").of(READS_HOST).scope(Run);
        /// Go on although a guard would stop the run: `repoint` moves the cluster to another repository, branch or
        /// path, `downgrade` installs an older Flux, `host-key-change` trusts new SSH host keys, `data-loss` deletes
        /// or overwrites what the plan lists, and `shared-folder` changes a folder that another cluster syncs.
        /// GUARD:FOLDER passes a guard only for the cluster that is to sync that folder
        Allow allow: Vec<Consent> = option("allow", "GUARDS").commas().of(&[Bootstrap, RotateKey, Uninstall, Publish]);
        /// Take over a Flux that Helm or the operator manages
        Force force: Switch = switch("force").of(COMMITS);
        /// Change only the cluster, or only the repository and its host
        Only only: Only = option("only", "HALF").of(COMMITS).scope(Repository);
        /// The wave that a cluster of a fleet belongs to; as a flag, the one wave to run [default: 0]
        Wave wave: u64 = option("wave", "NUMBER").of(READS_HOST).scope(Run);
        /// How many clusters may fail before later waves are held back [default: 0]
        MaxFailures max_failures: u64 = option("max-failures", "NUMBER").of(WRITES).scope(Run);
        /// How many clusters of a fleet run at once [default: 16]
        Jobs jobs: NonZeroUsize = option("jobs", "NUMBER").of(READS_HOST).scope(Run);
        /// Time limit for the run; in a fleet, for each cluster from the start of its turn [default: 5m]
        Timeout timeout: GoDuration = option("timeout", "DURATION").common().of(EVERY_COMMAND);
        /// Form of the report on stdout [default: text]
        Output output: Output = option("output", "FORMAT").short('o').of(READS_HOST).scope(Run);
        /// Show whole diffs, every object and each step's time
        Verbose verbose: Switch = switch("verbose").of(READS_CONFIG).scope(Run);
        /// What has to be ready before the run ends: Flux's own sync, or all that it brings up [default: sync]
        Wait wait: Wait = option("wait", "WHAT").common().default("sync");
        /// This cluster replaces the one whose deploy key the folder has, so revoke that key
        ReplaceCluster replace_cluster: Switch = switch("replace-cluster");
        /// After a move to another path, delete Flux's folder at the old one
        DeleteOldFolder delete_old_folder: Switch = switch("delete-old-folder");
        /// Let --wave or --name change its clusters although earlier waves have changes pending
        OutOfOrder out_of_order: Switch = switch("out-of-order").scope(Run);
    }

    "Options" command: CommandOptions {
        /// Print Flux's controllers after patches, and the added controllers
        Built built: Switch = switch("built").common().of(&[Render]);
        /// A checkout of the repository. `render` prints everything that Flux would apply from it for --name or
        /// --path, with no cluster and no network; `publish` publishes its commit
        Tree tree: PathBuf = option("tree", "CHECKOUT").common().of(&[Render, Publish]);
        /// Rotate only a credential older than this, such as 90d
        OlderThan older_than: humantime::Duration = option("older-than", "AGE").common().of(&[RotateKey]);
        /// Keep Flux's namespace and whatever else is in it
        KeepNamespace keep_namespace: Switch = switch("keep-namespace").common().of(&[Uninstall]);
        /// Also remove the flux-system folder from Git
        DeleteManifests delete_manifests: Switch = switch("delete-manifests").common().of(&[Uninstall]);
        /// Also take down everything that Flux installed, dependants first
        DeleteWorkloads delete_workloads: Switch = switch("delete-workloads").common().of(&[Uninstall]);
        /// Check only Flux and its root sync, and nothing that they bring up
        FluxOnly flux_only: Switch = switch("flux-only").common().of(&[Status]);
        /// Print the controllers' images, one on each line
        Images images: Switch = switch("images").common().of(&[Render]);
        /// The artifact to publish
        To to: ArtifactUrl = option("to", "oci://REGISTRY/NAME:TAG").common().of(&[Publish]);
    }
}

impl OptionId {
    /// Every option, in the order of the help.
    pub fn all() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|(id, _)| *id)
    }

    /// The option with this long flag or config key.
    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|id| id.spec().name == name)
    }

    /// What the table says about this option.
    pub fn spec(self) -> &'static OptionSpec {
        &TABLE[self as usize].1
    }
}

impl std::fmt::Display for OptionId {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.spec().name)
    }
}

impl CommitOptions {
    pub fn is_signed(&self) -> bool {
        chosen(&self.gpg_key_ring).or(chosen(&self.ssh_signing_key_file)).is_some()
            || is_on(self.ssh_signing_reuse_private_key)
    }

    pub fn uses_pull_request(&self) -> bool {
        is_on(self.pull_request) || is_on(self.wait_for_merge)
    }

    /// Whether the run ends once the pull request is open.
    pub fn is_only_proposed(&self) -> bool {
        is_on(self.pull_request) && !is_on(self.wait_for_merge)
    }
}

impl RunOptions {
    /// Whether the guard is allowed with no destination.
    pub fn allows(&self, guard: Allow) -> bool {
        self.consents().any(|consent| consent.guard == guard && consent.destination.is_none())
    }

    /// Whether the guard is allowed by a value that names this folder.
    pub fn allows_at(&self, guard: Allow, destination: &ClusterPath) -> bool {
        self.consents().any(|consent| consent.guard == guard && consent.destination.as_ref() == Some(destination))
    }

    pub fn consents(&self) -> impl Iterator<Item = &Consent> {
        self.allow.iter().flatten()
    }

    pub fn waits_for_all(&self) -> bool {
        self.wait == Some(Wait::All)
    }
}
