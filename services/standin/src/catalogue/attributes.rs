//! Blueprint attributes, written `name=default`. A prefix gives a type other than float: `b:` bool, `i:` int,
//! `s:` string, `c:` colour. A `!` after the name marks one that clients may not change, and `|` separates suggestions.

pub(super) const VEHICLE: &str = "s:role_name=autopilot|scenario|ego_vehicle b:sticky_control=true \
    b:terramechanics=false s:object_type!= s:special_type!= i:generation!=2 b:has_lights!=true \
    b:has_dynamic_doors!=false";
pub(super) const WALKER: &str =
    "s:role_name=pedestrian b:is_invincible=true speed=0.0|1.7|4.0 s:gender!=other i:generation!=2";
pub(super) const CONTROLLER: &str = "s:role_name=default";
pub(super) const PROP: &str = "s:role_name=prop s:size!=small";
pub(super) const MESH: &str = "s:role_name=prop s:mesh_path= mass=0.0 scale=1.0";
pub(super) const FRICTION_TRIGGER: &str =
    "s:role_name=default friction=3.5 extent_x=1.0 extent_y=1.0 extent_z=1.0";

pub(super) const PLACED: &str =
    "s:role_name=front|back|left|right|front_left|front_right|back_left|back_right";
pub(super) const UNPLACED: &str = "s:role_name=default";
pub(super) const TICK: &str = "sensor_tick=0.0";
/// From 0.9.16 on.
pub(super) const ROS_FRAME: &str = "s:ros_name= s:ros_frame_id= b:ros_publish_tf=true";

pub(super) const CAMERA: &str = "i:image_size_x=800 i:image_size_y=600 fov=90.0 lens_circle_falloff=5.0 \
    lens_circle_multiplier=0.0 lens_k=-1.0 lens_kcube=0.0 lens_x_size=0.08 lens_y_size=0.08";
pub(super) const EFFECTS: &str = "s:exposure_mode=histogram|manual exposure_compensation=0.0 shutter_speed=200.0 \
    iso=100.0 fstop=1.4 exposure_min_bright=10.0 exposure_max_bright=12.0 exposure_speed_up=3.0 \
    exposure_speed_down=1.0 calibration_constant=16.0 b:enable_postprocess_effects=true gamma=2.2 \
    motion_blur_intensity=0.45 motion_blur_max_distortion=0.35 motion_blur_min_object_screen_size=0.1 \
    lens_flare_intensity=0.1 bloom_intensity=0.675 focal_distance=1000.0 blur_amount=1.0 blur_radius=0.0 \
    min_fstop=1.2 i:blade_count=5 slope=0.88 toe=0.55 shoulder=0.26 black_clip=0.0 white_clip=0.04 temp=6500.0 \
    tint=0.0 chromatic_aberration_intensity=0.0 chromatic_aberration_offset=0.0";
/// UE5 only. They are vectors in early source builds, a type that the released client refuses.
pub(super) const COLOUR_UE5: &str = "s:color_saturation=0.5,0.5,0.5 s:color_contrast=1.6,1.6,1.6";
pub(super) const DVS: &str = "positive_threshold=0.3 negative_threshold=0.3 sigma_positive_threshold=0.0 \
    sigma_negative_threshold=0.0 i:refractory_period_ns=0 b:use_log=True log_eps=0.001";

pub(super) const LIDAR_UE4: &str =
    "i:channels=32 range=10.0 i:points_per_second=56000 rotation_frequency=10.0";
pub(super) const LIDAR_UE5: &str =
    "i:channels=64 range=50.0 i:points_per_second=600000 rotation_frequency=60.0";
pub(super) const LIDAR_FIELD: &str = "upper_fov=10.0 lower_fov=-30.0 horizontal_fov=360.0";
pub(super) const LIDAR_LOSS: &str = "atmosphere_attenuation_rate=0.004 i:noise_seed=0 noise_stddev=0.0 \
    dropoff_general_rate=0.45 dropoff_intensity_limit=0.8 dropoff_zero_intensity=0.4";
pub(super) const RADAR: &str =
    "horizontal_fov=30.0 vertical_fov=30.0 range=100.0 i:points_per_second=1500 i:noise_seed=0";
pub(super) const IMU: &str = "i:noise_seed=0 noise_accel_stddev_x=0.0 noise_accel_stddev_y=0.0 \
    noise_accel_stddev_z=0.0 noise_gyro_stddev_x=0.0 noise_gyro_stddev_y=0.0 noise_gyro_stddev_z=0.0 \
    noise_gyro_bias_x=0.0 noise_gyro_bias_y=0.0 noise_gyro_bias_z=0.0";
pub(super) const GNSS: &str = "i:noise_seed=0 noise_lat_stddev=0.0 noise_lat_bias=0.0 noise_lon_stddev=0.0 \
    noise_lon_bias=0.0 noise_alt_stddev=0.0 noise_alt_bias=0.0";
pub(super) const OBSTACLE: &str =
    "distance=5.0 hit_radius=0.5 b:only_dynamics=false b:debug_linetrace=false";
