// A subject of tools/differential: googletest, through tests that pass, fail, are skipped and are left out.
#include <gtest/gtest.h>

#include <map>
#include <string>
#include <vector>

// Time stands still, so that every run prints the same.
extern "C" int clock_gettime(clockid_t, struct timespec *now) noexcept
{
	*now = { 1000000000, 0 };
	return 0;
}

TEST(Numbers, Compare)
{
	EXPECT_EQ(2 + 2, 4);
	EXPECT_LT(7, 3) << "as planned";
	EXPECT_DOUBLE_EQ(0.1 + 0.2, 0.4);
	EXPECT_NEAR(1.0, 1.5, 0.1);
	EXPECT_PRED_FORMAT2(testing::FloatLE, 2.0f, 1.0f);
	RecordProperty("owner", "<ann & bob>");
}

TEST(Texts, Compare)
{
	SCOPED_TRACE("in texts");
	EXPECT_STREQ("tea\t", "cup\x01");
	EXPECT_STRCASEEQ("Tea", "tEA");
	EXPECT_STREQ(L"wide \x20ac", L"wider");
	EXPECT_EQ(std::string("one\ntwo\nthree\nfour"), std::string("one\n2\nthree\nfour\n\xc3\xa9"));
	EXPECT_PRED_FORMAT2(testing::IsSubstring, "needle", "haystack");
}

TEST(Containers, Print)
{
	struct Opaque {
		char bytes[6];
	};
	EXPECT_EQ((std::vector<int>{ 1, 2, 3 }), (std::vector<int>{ 1, 2 }));
	EXPECT_EQ(testing::PrintToString(std::map<char, bool>{ { 'a', true } }),
		  testing::PrintToString(Opaque{}));
}

TEST(Flow, Skips)
{
	GTEST_SKIP() << "not today";
}

TEST(Flow, Throws)
{
	throw std::runtime_error("thrown");
}

TEST(Flow, LeftOut)
{
}

TEST(Flow, DISABLED_Never)
{
}

class Sizes : public testing::TestWithParam<int>
{
};

TEST_P(Sizes, AreEven)
{
	ASSERT_TRUE(GetParam() % 2 == 0);
}

INSTANTIATE_TEST_SUITE_P(Small, Sizes, testing::Range(1, 4));

int main(int argc, char **argv)
{
	testing::InitGoogleTest(&argc, argv);
	return RUN_ALL_TESTS() == 1 ? 0 : 1;
}
