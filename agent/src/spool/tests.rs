//! What a spool keeps across deaths and power cuts.

use super::*;

fn reopen(folder: &Path, boot_id: &str) -> Vec<(u64, Record)> {
    let records = Spool::open(folder, boot_id.into()).unwrap().after(0).into_iter();
    records.map(|record| (record.number, record.into_model().unwrap())).collect()
}

#[test]
fn a_start_outlives_its_acknowledgement_and_tells_how_the_agent_died() {
    for (boot_id, death) in [("first", Release::AgentDied), ("second", Release::MachineDied)] {
        let folder = tempfile::tempdir().unwrap();
        let spool = Spool::open(folder.path(), "first".into()).unwrap();
        let (done, open) = (LeaseId(1), LeaseId(2));
        spool.append([Record::Started(done), Record::Started(open)]);
        spool.append([Record::Released(done, Release::Finished)]);
        spool.join_lab("lab".into());
        assert!(spool.is_empty());
        let expected = [(2, Record::Started(open)), (4, Record::Released(open, death))];
        assert_eq!(reopen(folder.path(), boot_id), expected);
    }
}

proptest::proptest! {
    #![proptest_config(proptest::test_runner::Config::with_cases(32))]
    #[test]
    fn a_torn_tail_loses_only_itself(cut in 1..14_usize, junk in proptest::collection::vec(0..2_u8, 0..20)) {
        let folder = tempfile::tempdir().unwrap();
        let records = [7, 8].map(|lease| Record::Released(LeaseId(lease), Release::Returned));
        Spool::open(folder.path(), "boot".into()).unwrap().append(records.clone());
        let path = folder.path().join("records");
        let bytes = fs::read(&path).unwrap();
        fs::write(&path, [&bytes[..bytes.len() - cut], &junk].concat()).unwrap();
        proptest::prop_assert_eq!(reopen(folder.path(), "boot"), [(1, records[0].clone())]);
    }
}
