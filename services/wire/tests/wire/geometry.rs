use carlad_wire::{Transform, Vec3};
use serde_json::from_value;

type Matrix = [[f32; 4]; 4];

/// Each pose with what the official client computed for it.
fn official() -> Vec<(Transform, serde_json::Value)> {
    let rows = crate::fixtures::rows("transforms").into_iter();
    rows.map(|row| (from_value(row["transform"].clone()).unwrap(), row)).collect()
}

#[track_caller]
fn assert_close(ours: Matrix, theirs: Matrix) {
    let mut pairs = ours.as_flattened().iter().zip(theirs.as_flattened());
    assert!(pairs.all(|(a, b)| (a - b).abs() < 1e-4), "{ours:?} is not {theirs:?}");
}

#[test]
fn poses_agree_with_the_official_client() {
    for (pose, row) in official() {
        let vector = |key: &str| from_value::<Vec3>(row[key].clone()).unwrap();
        assert_close(pose.matrix(), from_value(row["matrix"].clone()).unwrap());
        assert_close(pose.inverse().matrix(), from_value(row["inverse"].clone()).unwrap());
        assert!((pose.forward() - vector("forward")).length() < 1e-5);
        let point = pose.transform_point(Vec3::new(1.0, 2.0, 3.0));
        assert!((point - vector("point_1_2_3")).length() < 1e-4);
    }
}

#[test]
fn composing_is_the_product_of_the_official_matrices() {
    let poses = official();
    for (parent, a) in &poses {
        for (child, b) in &poses {
            let [a, b]: [Matrix; 2] = [a, b].map(|row| from_value(row["matrix"].clone()).unwrap());
            let product = a.map(|row| [0, 1, 2, 3].map(|j| (0..4).map(|k| row[k] * b[k][j]).sum()));
            assert_close(parent.compose(*child).matrix(), product);
        }
    }
}
