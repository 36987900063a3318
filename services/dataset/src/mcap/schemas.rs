//! The message types, as `ros2msg` schemas: the fields of each, then those of all that it uses.

const SEPARATOR: &str =
    "================================================================================";

/// Each type's fields, separated by semicolons.
const TYPES: &[(&str, &str)] = &[
    ("builtin_interfaces/Time", "int32 sec; uint32 nanosec"),
    ("std_msgs/Header", "builtin_interfaces/Time stamp; string frame_id"),
    ("std_msgs/String", "string data"),
    ("rosgraph_msgs/Clock", "builtin_interfaces/Time clock"),
    ("geometry_msgs/Point", "float64 x; float64 y; float64 z"),
    ("geometry_msgs/Vector3", "float64 x; float64 y; float64 z"),
    ("geometry_msgs/Quaternion", "float64 x; float64 y; float64 z; float64 w"),
    ("geometry_msgs/Pose", "geometry_msgs/Point position; geometry_msgs/Quaternion orientation"),
    ("geometry_msgs/PoseWithCovariance", "geometry_msgs/Pose pose; float64[36] covariance"),
    (
        "geometry_msgs/Transform",
        "geometry_msgs/Vector3 translation; geometry_msgs/Quaternion rotation",
    ),
    (
        "geometry_msgs/TransformStamped",
        "std_msgs/Header header; string child_frame_id; geometry_msgs/Transform transform",
    ),
    ("tf2_msgs/TFMessage", "geometry_msgs/TransformStamped[] transforms"),
    (
        "sensor_msgs/Image",
        "std_msgs/Header header; uint32 height; uint32 width; string encoding; \
         uint8 is_bigendian; uint32 step; uint8[] data",
    ),
    (
        "sensor_msgs/RegionOfInterest",
        "uint32 x_offset; uint32 y_offset; uint32 height; uint32 width; bool do_rectify",
    ),
    (
        "sensor_msgs/CameraInfo",
        "std_msgs/Header header; uint32 height; uint32 width; string distortion_model; \
         float64[] d; float64[9] k; float64[9] r; float64[12] p; uint32 binning_x; \
         uint32 binning_y; sensor_msgs/RegionOfInterest roi",
    ),
    ("sensor_msgs/PointField", "string name; uint32 offset; uint8 datatype; uint32 count"),
    (
        "sensor_msgs/PointCloud2",
        "std_msgs/Header header; uint32 height; uint32 width; sensor_msgs/PointField[] fields; \
         bool is_bigendian; uint32 point_step; uint32 row_step; uint8[] data; bool is_dense",
    ),
    (
        "sensor_msgs/Imu",
        "std_msgs/Header header; \
         geometry_msgs/Quaternion orientation; float64[9] orientation_covariance; \
         geometry_msgs/Vector3 angular_velocity; float64[9] angular_velocity_covariance; \
         geometry_msgs/Vector3 linear_acceleration; float64[9] linear_acceleration_covariance",
    ),
    ("sensor_msgs/NavSatStatus", "int8 status; uint16 service"),
    (
        "sensor_msgs/NavSatFix",
        "std_msgs/Header header; sensor_msgs/NavSatStatus status; float64 latitude; \
         float64 longitude; float64 altitude; float64[9] position_covariance; \
         uint8 position_covariance_type",
    ),
    (
        "sensor_msgs/Range",
        "std_msgs/Header header; uint8 radiation_type; float32 field_of_view; float32 min_range; \
         float32 max_range; float32 range; float32 variance",
    ),
    ("sensor_msgs/CompressedImage", "std_msgs/Header header; string format; uint8[] data"),
    ("std_msgs/Float32", "float32 data"),
    ("geometry_msgs/Twist", "geometry_msgs/Vector3 linear; geometry_msgs/Vector3 angular"),
    ("geometry_msgs/TwistWithCovariance", "geometry_msgs/Twist twist; float64[36] covariance"),
    (
        "nav_msgs/Odometry",
        "std_msgs/Header header; string child_frame_id; geometry_msgs/PoseWithCovariance pose; \
         geometry_msgs/TwistWithCovariance twist",
    ),
    ("builtin_interfaces/Duration", "int32 sec; uint32 nanosec"),
    ("std_msgs/ColorRGBA", "float32 r; float32 g; float32 b; float32 a"),
    ("visualization_msgs/UVCoordinate", "float32 u; float32 v"),
    ("visualization_msgs/MeshFile", "string filename; uint8[] data"),
    (
        "visualization_msgs/Marker",
        "std_msgs/Header header; string ns; int32 id; int32 type; int32 action; \
         geometry_msgs/Pose pose; geometry_msgs/Vector3 scale; std_msgs/ColorRGBA color; \
         builtin_interfaces/Duration lifetime; bool frame_locked; geometry_msgs/Point[] points; \
         std_msgs/ColorRGBA[] colors; string texture_resource; \
         sensor_msgs/CompressedImage texture; visualization_msgs/UVCoordinate[] uv_coordinates; \
         string text; string mesh_resource; visualization_msgs/MeshFile mesh_file; \
         bool mesh_use_embedded_materials",
    ),
    ("visualization_msgs/MarkerArray", "visualization_msgs/Marker[] markers"),
    ("vision_msgs/ObjectHypothesis", "string class_id; float64 score"),
    (
        "vision_msgs/ObjectHypothesisWithPose",
        "vision_msgs/ObjectHypothesis hypothesis; geometry_msgs/PoseWithCovariance pose",
    ),
    ("vision_msgs/BoundingBox3D", "geometry_msgs/Pose center; geometry_msgs/Vector3 size"),
    (
        "vision_msgs/Detection3D",
        "std_msgs/Header header; vision_msgs/ObjectHypothesisWithPose[] results; \
         vision_msgs/BoundingBox3D bbox; string id",
    ),
    (
        "vision_msgs/Detection3DArray",
        "std_msgs/Header header; vision_msgs/Detection3D[] detections",
    ),
    (
        "carla_msgs/CarlaCollisionEvent",
        "std_msgs/Header header; uint32 other_actor_id; geometry_msgs/Vector3 normal_impulse",
    ),
    ("carlad_msgs/Obstacle", "std_msgs/Header header; uint32 other_actor_id; float64 distance"),
];

/// `kind` is `package/Type`.
pub(super) fn definition(kind: &str) -> String {
    let (mut used, mut text, mut next) = (vec![kind], String::new(), 0);
    while let Some(&kind) = used.get(next) {
        if next > 0 {
            text += &format!("{SEPARATOR}\nMSG: {kind}\n");
        }
        let fields = TYPES.iter().filter(|(name, _)| *name == kind);
        for field in fields.flat_map(|(_, fields)| fields.split("; ")) {
            text += &format!("{field}\n");
            let inner = field.split([' ', '[']).next();
            used.extend(inner.filter(|inner| inner.contains('/') && !used.contains(inner)));
        }
        next += 1;
    }
    text
}
